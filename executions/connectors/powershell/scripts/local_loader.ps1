# The command line of a host on the server, which reads its code from its pipe: a group policy can forbid script
# files, whatever -ExecutionPolicy says. host.py joins these lines with semicolons.
$Tag, $RequestPipe, $ReplyPipe = $args
$ErrorActionPreference = 'Stop'
$requests = [IO.StreamReader]::new([IO.Pipes.AnonymousPipeClientStream]::new('In', [string]$RequestPipe), [Text.Encoding]::ASCII, $false, 65536)
. ([scriptblock]::Create([Text.Encoding]::ASCII.GetString([Convert]::FromBase64String($requests.ReadLine()))))
