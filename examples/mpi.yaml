# mpirun on a master starts two ranks on each of two workers, over SSH.
# The mpi plugin lists the workers in MPI_HOST. It brings in svc for their host names, and ssh for a shared key.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: mpi
spec:
  plugins:
    mpi: [--port=2222] # expects tasks named master and worker
    ssh: [--ssh-port=2222] # the port that this image uses
  tasks:
    - name: master
      replicas: 1
      policies:
        # The workers' sshd never exits, so the master's end is the job's.
        - {event: TaskCompleted, action: CompleteJob}
        - {event: TaskFailed, action: TerminateJob}
      maxRetry: 5
      template:
        spec:
          restartPolicy: OnFailure # tries again while a worker's sshd is not up yet
          containers:
            - name: mpirun
              image: mpioperator/mpi-pi:openmpi
              command: [mpirun, --allow-run-as-root, --oversubscribe, --host, $(MPI_HOST), -n, "4", /home/mpiuser/pi]
              resources:
                limits: {cpu: "1", memory: 1Gi}
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: sshd
              image: mpioperator/mpi-pi:openmpi
              command: [sh, -c, mkdir -p /run/sshd && exec /usr/sbin/sshd -De -p 2222]
              resources:
                limits: {cpu: "2", memory: 2Gi}
