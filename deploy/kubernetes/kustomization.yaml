# kubectl apply --kustomize deploy/kubernetes. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: foldin
    newName: registry.example.com/foldin
    newTag: 0.1.0

resources:
  - stream.yaml
  - retrain.yaml
  - serve.yaml
  - scaling.yaml # needs KEDA

configMapGenerator:
  - name: foldin
    files: [foldin.toml]

patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
