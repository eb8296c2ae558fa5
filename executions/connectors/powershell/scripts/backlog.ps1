# PowerShell 7 queues a program's lines without bound, and `yes` writes far faster than any script takes them.
# Neither the rate of a step's output nor its memory tells that from honest work, so this measures the queues
# themselves. They are private: in a PowerShell that has none by these names, it finds nothing.

# In MiB, for each MiB of the result limit.
$BacklogFactor = 32
$HeapAtLastLook = 0

function Get-PrivateValue($Object, $Name) {
    $flags = [Reflection.BindingFlags]'Instance, Public, NonPublic'
    foreach ($member in $Object.GetType().GetMember($Name, 'Field, Property', $flags)) { return , $member.GetValue($Object) }
}

# Roughly the bytes that a queue's lines take, judged by a sample.
function Measure-Queue($Queue) {
    $lines = $Queue.ToArray()
    $stride = [int][Math]::Ceiling($lines.Length / 50)
    $bytes = 0
    for ($at = 0; $at -lt $lines.Length; $at += $stride) {
        $line = Get-PrivateValue $lines[$at] 'Data'
        # A line of stderr is a whole error record.
        $bytes += 2 * "$line".Length + $(if ($line -is [string]) { 80 } else { 500 })
    }
    $bytes * $stride
}

function Measure-Backlog {
    $bytes = 0
    foreach ($runspace in Get-Runspace) {
        # The script goes on meanwhile, so any of these may be gone. The next look makes up for that.
        try {
            foreach ($pipeline in (Get-PrivateValue $runspace 'RunningPipelines').ToArray()) {
                foreach ($processor in (Get-PrivateValue (Get-PrivateValue $pipeline 'Stopper') '_stack').ToArray()) {
                    foreach ($command in (Get-PrivateValue $processor 'Commands').ToArray()) {
                        $queue = Get-PrivateValue $command '_nativeProcessOutputQueue'
                        if ($null -ne $queue) { $bytes += Measure-Queue $queue }
                    }
                }
            }
        }
        catch { }
    }
    $bytes
}

# Sends a 'Backlog' frame and returns true, if the lines that wait take more than their limit.
function Test-Backlog($Channel, $ResultLimit) {
    $most = $BacklogFactor * [Math]::Max([long]$ResultLimit, [long]1MB)
    $heap = [GC]::GetTotalMemory($false)
    if ($heap -lt $HeapAtLastLook) { $script:HeapAtLastLook = $heap }
    # A look copies the queues, so it is taken only when they may have grown.
    if ($heap -lt $most -or $heap -lt $HeapAtLastLook + $most / 8) { return $false }
    $script:HeapAtLastLook = $heap
    if ((Measure-Backlog) -le $most) { return $false }
    Send-Frame $Channel 'Backlog' ($most / 1MB)
    $true
}

$WatchesBacklog = $true
