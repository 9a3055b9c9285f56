"""Facts: Kubernetes objects as typed structs, and the Cluster that holds them."""
