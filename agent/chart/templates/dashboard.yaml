{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "agent.metadata" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  explain-sched.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
