# SECONDS COMMAND...: as GNU's `timeout --signal=KILL`, which macOS lacks.
my $limit = shift;
my $child = fork // exit 125;
if (!$child) { setpgrp; exec { $ARGV[0] } @ARGV or exit 127 }
$SIG{ALRM} = sub { kill '-KILL', $child };
alarm int($limit + 0.999);
waitpid $child, 0;
exit($? & 127 ? 128 + ($? & 127) : $? >> 8);
