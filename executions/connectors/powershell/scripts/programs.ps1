# Tells which programs failed, and whether the last exit code is a program's or the script's own.

# Called whenever $LASTEXITCODE is set. The stack holds this block, its caller, the script's frames and step.ps1.
$NoteExitCode = {
    param($Code)
    $__np['ProgramCode'] = $null
    if (-not $Code) { return }
    $frames = @([runspace]::DefaultRunspace.Debugger.GetCallStack())
    $line = foreach ($frame in $frames) {
        if ($frame.Position.StartScriptPosition.GetFullScript() -ceq $__np['Script']) { $frame.ScriptLineNumber; break }
    }
    # After `exit`, the script's frames are gone.
    if (-not $line) { return }
    $__np['ProgramCode'] = $Code
    if ($__np['Programs'].Contains("$Code")) { return }
    # A module or script file that looks at exit codes answers for its own programs.
    $caller = $frames[2]
    if ($caller.ScriptName -and $caller.Position.StartScriptPosition.GetFullScript() -match 'LASTEXITCODE|\$\?') { return }
    $__np['Programs']["$Code"] = $line
}.Ast.GetScriptBlock()

$LooksAtExitCodes = [Func[System.Management.Automation.Language.Ast, bool]]{
    $args[0].VariablePath.UserPath -match '^(\w+:)?(LASTEXITCODE|\?|PSNativeCommandUseErrorActionPreference)$' -or
    $args[0].Operator -like 'OrOr'
}

function Initialize-ProgramWatch($Step) {
    $Step['NoteExitCode'] = $NoteExitCode
    $Step['ProgramCode'] = $null
    $Step['Programs'] = [ordered]@{}
}

function Send-ProgramFailure($Channel, $Step, $Ast) {
    if ($Step['ProgramCode'] -is [object] -and $Step['ProgramCode'] -eq $Step['ExitCode']) { Send-Frame $Channel 'NoExit' '' }
    if ($Step['Programs'].Count -ge 1 -and -not $Ast.Find($LooksAtExitCodes, $true)) {
        foreach ($program in $Step['Programs'].GetEnumerator()) { Send-Frame $Channel 'Program' "$($program.Key) $($program.get_Value())" }
    }
}
