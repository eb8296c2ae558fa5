# Serves the one request that the loader has read into $Payload. It follows the wrapper's source.

$channel = @{ Writer = [IO.StreamWriter]::new([Console]::OpenStandardOutput(), [Text.Encoding]::ASCII, 65536); Tag = $Payload[1] }
# A script's [Console]::Write could land in the middle of a frame.
[Console]::SetOut([IO.TextWriter]::Null)
$runspace = New-StepRunspace

# Without this frame the script never began. With it, a stop knows which process tree to end.
Send-Frame $channel 'Started' $PID
$channel.Writer.Flush()
try { Invoke-StepRequest $Payload[2] $runspace $channel }
catch {
    Send-Frame $channel 'Errors' "The script wrapper failed: $_"
    Send-Frame $channel 'Failed' ''
}
Send-Frame $channel 'Done' ''
$channel.Writer.Flush()
