#!/bin/bash
# Stands for the official image's entry point, for an operator that configures
# ZooKeeper through ZOO_* variables, as version 0.1.0 of the example's did.
set -eu
tr ' ' '\n' >/conf/zoo.cfg <<END
dataDir=/data dataLogDir=/datalog
tickTime=2000 initLimit=5 syncLimit=2
admin.enableServer=${ZOO_ADMINSERVER_ENABLED:-true}
4lw.commands.whitelist=${ZOO_4LW_COMMANDS_WHITELIST:-srvr}
$ZOO_SERVERS
${ZOO_CFG_EXTRA:-}
END
echo "$ZOO_MY_ID" >/data/myid
exec "$@"
