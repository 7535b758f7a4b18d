#!/bin/bash
# connect.sh PORT: joins the standard streams to a port of this node, until either side ends.
exec 3<>"/dev/tcp/127.0.0.1/$1" || exit
cat <&3 &
from_port=$!
cat <&0 >&3 &
wait -n
kill "$from_port" $! 2>/dev/null
