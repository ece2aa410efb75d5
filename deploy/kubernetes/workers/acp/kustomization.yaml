resources: [../base]
nameSuffix: -acp
labels: [{pairs: {backend: acp}, includeSelectors: true}]
images: [{name: inspan-worker, newName: inspan-acp}]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/envFrom, value: [{secretRef: {name: acp}}]}
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/scaleTargetRef/name, value: worker-acp}
      - {op: replace, path: /spec/triggers/0/metadata/valueLocation, value: 'inspan_demand{backend="acp"}'}
