apiVersion: v2
name: explain-sched-agent
description: Exports fragmentation, quota pressure and the causes of Pending and dead pods to Prometheus
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
keywords: [scheduling, spark, prometheus]
