# Serves the one request that the loader has read into $Tag and $Encoded. It follows the wrapper's source.

$writer = [System.IO.StreamWriter]::new([System.Console]::OpenStandardOutput(), [System.Text.Encoding]::UTF8, 65536)
$channel = @{ Writer = $writer; Tag = $Tag }
# A script's [Console]::Write could land in the middle of a frame.
[System.Console]::SetOut([System.IO.TextWriter]::Null)
$runspace = New-StepRunspace

# Compiling the handler is slow, so only a script that may need it is sent its code.
if (${function:Register-ExitFrame} -is [object]) { Register-ExitFrame $channel 500 }

# Without this frame the script never began. With it, a stop knows which process tree to end.
Send-Frame $channel 'Started' $PID
$channel['Writer'].Flush()
try { Invoke-StepRequest $Encoded $runspace $channel }
catch {
    Send-Frame $channel 'Errors' "The script wrapper failed: $_"
    Send-Frame $channel 'Failed' ''
}
Send-Frame $channel 'Done' ''
$channel['Writer'].Flush()
