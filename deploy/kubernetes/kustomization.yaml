# docs/deployment.md creates the namespace and its secrets. Then:  kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inspan
resources:
  - redis.yaml
  - flower.yaml
  # Keep the backends that you use.
  - workers/claude
  - workers/copilot
  - workers/microsoft
  - workers/mini
  - workers/codex
  - workers/acp
  - workers/cli
# Where you pushed the targets of deploy/Dockerfile.
images:
  - {name: inspan-base, newName: registry.example.com/inspan-base, newTag: 0.2.0}
  - {name: inspan-claude, newName: registry.example.com/inspan-claude, newTag: 0.2.0}
  - {name: inspan-copilot, newName: registry.example.com/inspan-copilot, newTag: 0.2.0}
  - {name: inspan-microsoft, newName: registry.example.com/inspan-microsoft, newTag: 0.2.0}
  - {name: inspan-mini, newName: registry.example.com/inspan-mini, newTag: 0.2.0}
  - {name: inspan-codex, newName: registry.example.com/inspan-codex, newTag: 0.2.0}
  - {name: inspan-acp, newName: registry.example.com/inspan-acp, newTag: 0.2.0}
  - {name: inspan-cli, newName: registry.example.com/inspan-cli, newTag: 0.2.0}
