# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hypernodes.topology.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: topology.volcano.sh
  names:
    kind: HyperNode
    listKind: HyperNodeList
    plural: hypernodes
    singular: hypernode
    shortNames:
    - hn
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Tier
      type: string
      jsonPath: .spec.tier
    - name: TierName
      type: string
      jsonPath: .spec.tierName
    - name: NodeCount
      type: integer
      jsonPath: .status.nodeCount
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: One domain of the cluster's network, such as the nodes under a switch. HyperNodes nest into a tree.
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
          spec:
            description: The domain's tier and members.
            type: object
            required:
            - tier
            properties:
              tier:
                description: The level in the network. Lower tiers are closer and faster.
                type: integer
                minimum: 0
              tierName:
                description: A name for the tier, which highestTierName refers to.
                type: string
                maxLength: 253
              members:
                description: The nodes and lower HyperNodes in the domain.
                type: array
                items:
                  type: object
                  required:
                  - type
                  properties:
                    type:
                      description: The members' kind.
                      type: string
                      enum:
                      - Node
                      - HyperNode
                    selector:
                      description: Exactly one of exactMatch, regexMatch and labelMatch.
                      type: object
                      properties:
                        exactMatch:
                          description: Selects one member by name.
                          type: object
                          required:
                          - name
                          properties:
                            name:
                              description: The member's name.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              minLength: 1
                        regexMatch:
                          description: Selects members of type Node by a pattern for their names.
                          type: object
                          required:
                          - pattern
                          properties:
                            pattern:
                              description: An RE2 pattern. It is not anchored, so it may match any part of a name.
                              type: string
                              minLength: 1
                        labelMatch:
                          description: Selects members of type Node by their labels. An empty selector matches nothing.
                          type: object
                          properties:
                            matchLabels:
                              description: Labels that must have these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements that must all hold.
                              type: array
                              items:
                                type: object
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    description: The label to examine.
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    description: The values for In and NotIn; empty for the other operators.
                                    type: array
                                    items:
                                      type: string
                      x-kubernetes-validations:
                      - rule: has(self.exactMatch) || has(self.regexMatch) || has(self.labelMatch)
                        message: one of exactMatch, regexMatch and labelMatch must be specified
                      - rule: '(has(self.exactMatch) ? 1 : 0) + (has(self.regexMatch) ? 1 : 0) + (has(self.labelMatch) ? 1
                          : 0) <= 1'
                        message: only one of exactMatch, regexMatch and labelMatch can be specified
                minItems: 1
          status:
            description: What the domain holds now.
            type: object
            properties:
              nodeCount:
                description: How many nodes are in the domain.
                type: integer
                minimum: 0
              conditions:
                description: Observations about the domain.
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      description: What the condition is about, in CamelCase.
                      type: string
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    observedGeneration:
                      description: The generation of the object that was examined.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    reason:
                      description: The cause of the last change, in CamelCase.
                      type: string
                    message:
                      description: The cause of the last change, for people.
                      type: string
