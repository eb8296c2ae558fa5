# Serves the one request that the loader has read into $Payload. It follows the wrapper's source.

$channel = @{ Writer = [IO.StreamWriter]::new([Console]::OpenStandardOutput(), [Text.Encoding]::ASCII, 65536); Tag = $Payload[1] }
# A script's [Console]::Write could land in the middle of a frame.
[Console]::SetOut([IO.TextWriter]::Null)
$runspace = New-StepRunspace

# An 'Exiting' frame tells [Environment]::Exit from a crash, and the pause lets the last output through.
# The event's thread cannot run PowerShell. Compiling a handler is slow, so few scripts get one.
if ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Payload[2])) -match '::Exit\(') {
    $tree = [Linq.Expressions.Expression]
    $channel.Writer = [IO.TextWriter]::Synchronized($channel.Writer)
    $writer = $tree::Constant($channel.Writer, [IO.TextWriter])
    $body = $tree::Block(
        $tree::Call($writer, [IO.TextWriter].GetMethod('WriteLine', [type[]][string]), [Linq.Expressions.Expression[]]$tree::Constant("`n$($channel.Tag) Exiting ")),
        $tree::Call($writer, [IO.TextWriter].GetMethod('Flush')),
        $tree::Call([Threading.Thread], 'Sleep', $null, [Linq.Expressions.Expression[]]$tree::Constant(500)))
    $parameters = [Linq.Expressions.ParameterExpression[]]($tree::Parameter([object]), $tree::Parameter([EventArgs]))
    [AppDomain]::CurrentDomain.add_ProcessExit($tree::Lambda([EventHandler], $body, $parameters).Compile())
}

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
