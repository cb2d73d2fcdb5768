# act.sh VERB NAME makes $WORK/began-VERB-NAME, waits while hold-VERB-NAME exists,
# fails if fail-VERB-NAME does, and otherwise adds a line to the ledger.
step=$1-$2
: >"$WORK/began-$step"
while [ -e "$WORK/hold-$step" ]; do sleep 0.05; done
if [ -e "$WORK/fail-$step" ]; then
	echo "$step was told to fail" >&2
	exit 1
fi
echo "$1 $2" >>"$WORK/ledger"
