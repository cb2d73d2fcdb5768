apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs

# Whoever has a certificate of the cluster may read logs and run commands.
tlsCertFile: "{{.Credentials.Cert}}"
tlsPrivateKeyFile: "{{.Credentials.Key}}"
authentication:
  x509: {clientCAFile: "{{.Credentials.CA}}"}
authorization: {mode: AlwaysAllow}

clusterDomain: {{.Domain}}
clusterDNS: [{{.Address}}]
resolvConf: ""
makeIPTablesUtilChains: false

podLogsDir: "{{.Dir}}/logs/pods"
volumePluginDir: "{{.Dir}}/volume-plugins"

# Ask for nothing beyond what the caller has.
oomScoreAdj: 0
maxOpenFiles: {{.OpenFiles}}

# The swap and the disk are the host's. An image that was collected could not be pulled again.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
