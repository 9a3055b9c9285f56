# `make dist` writes version and platforms from the archives that it built. See docs/install.md.
# No archive has been published, so there is no address or checksum to list here.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: explain-scheduling
spec:
  version: v0.1.0
  shortDescription: Explain why a pod is Pending, missing or dead
  description: |
    Says why a pod is Pending, was never created, or died. It replays the
    scheduler and admission, names the culprit with its numbers, and gives
    fixes that it has replayed. It knows Spark applications, and works for
    any pod. It never changes a cluster and never reads Secrets.
  caveats: |
    Try it without a cluster:
      kubectl explain-scheduling --demo -A
    For shell completion, add a second link:
      ln -s kubectl-explain_scheduling "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-explain_scheduling"
  platforms: []
