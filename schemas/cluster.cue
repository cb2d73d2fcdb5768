package schemas

// #Cluster says how to reach a Kubernetes cluster.
#Cluster: {...}
