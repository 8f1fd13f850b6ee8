# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commands.bus.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: bus.volcano.sh
  names:
    kind: Command
    listKind: CommandList
    plural: commands
    singular: command
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: A one-shot request to act on a Job or a Queue. The controller deletes it when it has been taken.
        type: object
        properties:
          apiVersion:
            description: The API group and version of the object.
            type: string
          kind:
            description: The kind of the object.
            type: string
          metadata:
            type: object
          action:
            description: 'For a Job, a policy action: AbortJob suspends and ResumeJob resumes. For a Queue, OpenQueue or CloseQueue.'
            type: string
          target:
            description: The Job or Queue to act on.
            type: object
            required:
            - apiVersion
            - kind
            - name
            - uid
            properties:
              apiVersion:
                description: API version of the object.
                type: string
              kind:
                description: Kind of the object.
                type: string
              name:
                description: Name of the object.
                type: string
              uid:
                description: UID of the object.
                type: string
              controller:
                description: Whether the object is the managing controller.
                type: boolean
              blockOwnerDeletion:
                description: Whether a foreground deletion of the object waits.
                type: boolean
          reason:
            description: Why the command was given, in one CamelCase word. Has no effect in this release of Pumice.
            type: string
          message:
            description: Why the command was given, for people. Has no effect in this release of Pumice.
            type: string
