# One shard of a pressgauge run for each index of a Job. A pod that is started again resumes its shard.
#
# Supply an image with pressgauge and your proxies, the address of your model servers, and a volume that all pods can
# write to, with study.toml on it. When the Job is complete, in any pod with that volume:
#
#   pressgauge merge /runs/big/shard-* --out /runs/big/whole
apiVersion: batch/v1
kind: Job
metadata:
  name: pressgauge
spec:
  completionMode: Indexed
  completions: 8 # The same number as in --shard.
  parallelism: 8
  backoffLimitPerIndex: 3
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: shard
          image: your-image-with-pressgauge
          command:
            - pressgauge
            - eval
            - /runs/study.toml
            - --endpoint=http://your-model-server:8000
            - --lanes=8
            - --shard=$(SHARD)/8
            - --out=/runs/big/shard-$(SHARD)
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: PRESSGAUGE_CACHE
              value: /runs/cache
            - name: PRESSGAUGE_API_KEY
              valueFrom:
                secretKeyRef: { name: pressgauge, key: api-key, optional: true }
          resources:
            requests: { cpu: "1", memory: 2Gi }
          volumeMounts:
            - { name: runs, mountPath: /runs }
      volumes:
        - name: runs
          persistentVolumeClaim: { claimName: pressgauge-runs }
