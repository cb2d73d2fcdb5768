apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-start
  namespace: {{ .Namespace }}
data:
  start.sh: |
    # Starts a server. ZooKeeper keeps the list of members on the server's volume,
    # and this writes one only for a server that is not on it. Such a list must
    # never make a second majority, so a newcomer gives itself no vote.
    set -eu
    trap exit TERM
    me=${HOSTNAME##*-}
    config=/data/conf/zoo.cfg
    # Open while this server waits with an empty volume.
    empty_port=2889

    host() { echo "{{ .Name }}-zookeeper-$1.{{ .Name }}-hs"; }
    # Server ids start at 1, and pod ordinals at 0.
    member() { echo "server.$(($1 + 1))=$(host "$1"):2888:3888:$2"; }
    others() { seq 0 $(($(cat /size/servers) - 1)) | grep -vx "$me" || true; }
    listens() { nc -z -w 1 "$(host "$1")" "$2" 2>/dev/null; }
    has_data() { compgen -G '/data/version-2/snapshot.*' >/dev/null; }

    # One lost volume must not start a second ensemble, so every server has to agree.
    all_empty() {
      ! has_data || return
      for i in $(others); do listens "$i" $empty_port || return; done
    }

    # Prints the list with which to join the ensemble, or to found it.
    await_ensemble() {
      echo "waiting for a leader, or for every server to have an empty volume" >&2
      while true; do
        for i in $(others); do
          # Only a leader listens on the quorum port.
          if listens "$i" 2888; then
            member "$i" participant
            member "$me" observer
            return
          fi
        done
        if ((me == 0)) && all_empty; then
          member 0 participant
          return
        fi
        sleep 1
      done
    }

    mkdir -p /data/conf
    members=$(sed -n 's/^dynamicConfigFile=//p' $config 2>/dev/null || true)
    if [[ $members ]] && grep -q "^server\.$((me + 1))=.*:participant" "$members"; then
      # CLIENT_PORT may have changed since the list was written.
      sed -i 's/;.*//' "$members"
    elif [[ ! $members ]] && has_data; then
      # Version 0.1.0 of this operator kept no list, and gave every server a vote.
      members=$config.dynamic
      for i in $me $(others); do member "$i" participant; done >"$members"
    else
      has_data || { nc -lk $empty_port >/dev/null & }
      list=$(await_ensemble)
      kill $(jobs -p) 2>/dev/null || true
      members=$config.dynamic
      echo "$list" >"$members"
      rm -f "$members.next"
    fi

    echo $((me + 1)) >/data/myid
    cat >$config.new <<END
    dataDir=/data
    dataLogDir=/datalog
    clientPort={{ .Params.CLIENT_PORT }}
    tickTime=2000
    initLimit=5
    syncLimit=2
    autopurge.purgeInterval=1
    quorumListenOnAllIPs=true
    admin.enableServer=false
    4lw.commands.whitelist=conf,ruok,srvr
    standaloneEnabled=false
    reconfigEnabled=true
    # With ACLs, only a superuser may change the members, and there are no users.
    skipACL=yes
    dynamicConfigFile=$members
    END
    sync $config.new "$members"
    mv $config.new $config
    exec zkServer.sh start-foreground $config
