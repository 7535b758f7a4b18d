# shellcheck shell=bash
# Serves one request after another: a line with the size of the input, a line to run, and then that input.
# shellcheck disable=SC2034 # The lines use it.
nl=$'\n'
while read -r size && IFS= read -r line; do
    if ((size)); then
        # What the command leaves unread must not be taken for the next request.
        head -c "$size" | {
            eval "$line"
            cat >/dev/null
        }
    else
        eval "$line" </dev/null
    fi
done
