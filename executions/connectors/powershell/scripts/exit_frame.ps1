# An 'Exiting' frame tells a script's [Environment]::Exit from a crash, and the pause lets its last output
# through. The event comes on a thread that cannot run PowerShell, hence the expression tree.
function Register-ExitFrame($Channel, [int]$PauseMilliseconds) {
    $Channel['Writer'] = [IO.TextWriter]::Synchronized($Channel['Writer'])
    $tree = [Linq.Expressions.Expression]
    $writer = $tree::Constant($Channel['Writer'], [IO.TextWriter])
    $frame = [Linq.Expressions.Expression[]]$tree::Constant("`n$($Channel['Tag']) Exiting `n")
    $pause = [Linq.Expressions.Expression[]]$tree::Constant($PauseMilliseconds)
    $body = $tree::Block(
        $tree::Call($writer, [IO.TextWriter].GetMethod('Write', [type[]][string]), $frame),
        $tree::Call($writer, [IO.TextWriter].GetMethod('Flush')),
        $tree::Call([Threading.Thread].GetMethod('Sleep', [type[]][int]), $pause))
    $parameters = [Linq.Expressions.ParameterExpression[]]($tree::Parameter([object]), $tree::Parameter([EventArgs]))
    [AppDomain]::CurrentDomain.add_ProcessExit($tree::Lambda([EventHandler], $body, $parameters).Compile())
}
