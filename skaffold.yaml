# The inner loop: `kind create cluster && skaffold dev`. Each change rebuilds the image and upgrades the release.
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: orca-fleet
build:
  local:
    push: false
    useBuildkit: true
  artifacts:
    - image: orca-fleet
      docker:
        dockerfile: Dockerfile
deploy:
  helm:
    releases:
      - name: orca
        namespace: orca
        createNamespace: true
        chartPath: charts/orca
        setValueTemplates:
          image.repository: "{{.IMAGE_REPO_orca_fleet}}"
          image.tag: "{{.IMAGE_TAG_orca_fleet}}"
        overrides:
          conductor: {replicas: 1}
          runner: {replicas: 1}
          uninstall: {drainSeconds: 5}
portForward:
  - resourceType: service
    resourceName: orca-conductor
    namespace: orca
    port: 8080
    localPort: 8080
