"""kube-scheduler, replayed: filters, scores, preemption and its message."""
