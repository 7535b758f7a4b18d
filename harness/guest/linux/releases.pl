# releases.pl FOLDER GATES: serves the folder over HTTP, with nothing but perl-base.
# While GATES/ADDRESS.armed exists, the next large download to that address stops halfway and renames the file to
# ADDRESS.held. It goes on when that is removed, or ends there if ADDRESS.cut exists. FOLDER.large has the size from
# which a file counts as large.
use strict;
use warnings;
use IO::Socket::INET;

my ($root, $gates) = @ARGV;
my $server = IO::Socket::INET->new(LocalPort => 80, Listen => 64, ReuseAddr => 1) or die "cannot listen: $!\n";
$SIG{CHLD} = 'IGNORE';
$| = 1;

sub answer {
    my ($client, $request, $status, @headers) = @_;
    print $client->peerhost, " $request: $status\n";
    print $client map { "$_\r\n" } "HTTP/1.1 $status", 'Connection: close', @headers, '';
}

sub send_bytes {
    my ($client, $file, $left) = @_;
    while ($left > 0 && read($file, my $bytes, $left < 65536 ? $left : 65536)) {
        print $client $bytes or return;
        $left -= length $bytes;
    }
}

sub is_large {
    open(my $file, '<', "$root.large") or return 0;
    return $_[0] >= <$file>;
}

sub serve {
    my ($client) = @_;
    my ($method, $path) = (<$client> // '') =~ m{^(GET|HEAD) (/[^?\s]*)} or return;
    my ($request, $start) = ("$method $path", 0);
    while (my $header = <$client>) {
        last if $header !~ /\S/;
        $start = $1 if $header =~ /^Range: *bytes=(\d+)-\s*$/i;
    }
    $path =~ s/%([[:xdigit:]]{2})/chr hex $1/ge;
    my $file;
    if ($path =~ m{/\.\.(/|$)} || !-f "$root$path" || !open($file, '<:raw', "$root$path")) {
        return answer($client, $request, '404 Not Found', 'Content-Length: 0');
    }
    my $size = -s $file;
    $start = 0 if $start >= $size;
    my $length = $size - $start;
    my @range = $start ? ("Content-Range: bytes $start-" . ($size - 1) . "/$size") : ();
    answer($client, $request, $start ? '206 Partial Content' : '200 OK', "Content-Length: $length", @range);
    return if $method eq 'HEAD';
    seek($file, $start, 0);
    send_bytes($client, $file, int($length / 2));
    my $gate = "$gates/" . $client->peerhost;
    if (is_large($size) && rename("$gate.armed", "$gate.held")) {
        select(undef, undef, undef, 0.05) while -e "$gate.held";
        return if unlink "$gate.cut";
    }
    send_bytes($client, $file, $length - int($length / 2));
}

while (1) {
    my $client = $server->accept or next;
    if (!fork) {
        serve($client);
        exit;
    }
}
