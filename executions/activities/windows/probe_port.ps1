param($Arguments)

$clients = [Collections.Generic.List[object]]::new()
try {
    # All addresses at once: Windows takes longer to give up on a closed IPv6 port than a try may last.
    $pending = @(foreach ($address in [Net.Dns]::GetHostAddresses($Arguments.HostName)) {
        try { $client = [Net.Sockets.TcpClient]::new($address.AddressFamily) } catch { continue }
        $clients.Add($client)
        try { $client.ConnectAsync($address, [int]$Arguments.Port) } catch { continue }
    })
    $clock = [Diagnostics.Stopwatch]::StartNew()
    while ($pending.Count) {
        $left = [Math]::Max(0, $Arguments.Milliseconds - [int]$clock.ElapsedMilliseconds)
        $first = [Threading.Tasks.Task]::WaitAny([Threading.Tasks.Task[]]$pending, [int]$left)
        if ($first -lt 0) { return @{ IsMet = $false; Detail = 'The port did not answer.' } }
        $ended = $pending[$first]
        if ($ended.Status -eq 'RanToCompletion') { return @{ IsMet = $true } }
        $pending = @(foreach ($task in $pending) { if ($task.Id -ne $ended.Id) { $task } })
    }
    @{ IsMet = $false; Detail = 'The port is closed.' }
}
finally {
    foreach ($client in $clients) { $client.Close() }
}
