resources: [../base]
nameSuffix: -codex
labels: [{pairs: {backend: codex}, includeSelectors: true}]
images: [{name: inspan-worker, newName: inspan-codex}]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/envFrom, value: [{secretRef: {name: codex}}]}
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/scaleTargetRef/name, value: worker-codex}
      - {op: replace, path: /spec/triggers/0/metadata/valueLocation, value: 'inspan_demand{backend="codex"}'}
