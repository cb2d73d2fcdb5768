apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-reconfigure
  namespace: {{ .Namespace }}
data:
  reconfigure.sh: |
    # reconfigure.sh STEP COUNT PORT changes who votes, with ZooKeeper's "reconfig".
    # Each step looks before it acts and repeats until it sees the result, so it
    # can be interrupted anywhere.
    set -u
    step=$1 count=$2 port=$3

    host() { echo "{{ .Name }}-zookeeper-$1.{{ .Name }}-hs"; }
    # Prints the ids of the voters as one server sees them, or nothing unless it serves.
    voters() {
      echo conf | nc -w 2 "$(host "$1")" "$port" 2>/dev/null |
        sed -n 's/^server\.\([0-9]*\)=.*:participant.*/\1/p' | sort -n
    }
    reconfig() {
      echo "reconfig ${*:2}"
      timeout 60 zkCli.sh -server "$(host "$1"):$port" reconfig "${@:2}" 2>&1 | tail -n 10
    }

    # Succeeds once no server beyond COUNT has a vote.
    retire() {
      for ((i = 0; i < count; i++)); do
        ids=$(voters $i)
        [[ $ids ]] || continue
        surplus=$(for id in $ids; do ((id <= count)) || echo "$id"; done | paste -sd ,)
        [[ $surplus ]] || return 0
        reconfig $i -remove "$surplus"
        return 1
      done
      # Nobody serves. The plan may be the first, or a repair, so it goes on
      # unless it would take pods away.
      (($(getent hosts {{ .Name }}-hs | wc -l) <= count)) && return
      echo "no server answers on port $port, so none can be retired"
      return 1
    }

    # Succeeds once all COUNT servers serve, and each knows that exactly they vote.
    admit() {
      agreed=true members=
      for ((i = 0; i < count; i++)); do
        ids=$(voters $i)
        [[ $ids ]] || { echo "$(host $i) does not serve"; return 1; }
        [[ $ids == "$(seq "$count")" ]] || agreed=false
        members+=",server.$((i + 1))=$(host $i):2888:3888:participant"
      done
      $agreed && return
      reconfig 0 -members "${members#,}"
      return 1
    }

    until "$step"; do sleep 1; done
