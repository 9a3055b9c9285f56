apiVersion: v1
kind: Service
metadata:
  {{- include "agent.metadata" (list . dict) | nindent 2 }}
spec:
  # An agent whose view is stale is not ready, and has to be scraped to say so.
  publishNotReadyAddresses: true
  selector:
    {{- include "agent.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
