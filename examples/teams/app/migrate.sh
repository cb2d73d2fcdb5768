#!/bin/sh
# Applies each migration that the database has not had, so it is safe to repeat.
set -eu

for file in migrations/*.sql; do
	number=$(basename "$file" | cut -d- -f1)
	if [ "$number" -gt "$(sqlite3 "$DATABASE" 'PRAGMA user_version')" ]; then
		echo "applying $file"
		sqlite3 -bail "$DATABASE" BEGIN ".read $file" "PRAGMA user_version = $number" COMMIT
	fi
done

sqlite3 "$DATABASE" "SELECT json_object('version', user_version) FROM pragma_user_version" >"$ORCHESTRATE_OUTPUTS"
