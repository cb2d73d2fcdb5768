exec curl --silent --show-error --fail --noproxy "*" --request "$1" --data "@$ORCHESTRATE_INPUTS" "$SERVER"
