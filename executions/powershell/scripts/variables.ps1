# Gives a script the values that it reads as $name, and notes them in the step's table.
function Set-InjectedVariable($Runspace, $Step, $Names, $Ast) {
    $injected = $Step['Injected']
    foreach ($name in $Names) {
        if ($ReservedNames.Contains($name) -or $name -like '__np*') { continue }
        $injected[$name] = [string]::Copy($Step['Params'][$name])
        $Runspace.SessionStateProxy.PSVariable.Set($name, $injected[$name])
    }
    # `$name = $name` is an assignment too, although it leaves no trace in the variable.
    foreach ($statement in $Ast.EndBlock.Statements) {
        if ($statement -is [System.Management.Automation.Language.AssignmentStatementAst] -and
            "$($statement.Left)" -eq "$($statement.Right)") {
            $injected.Remove("$($statement.Left)".Trim('${}'))
        }
    }
}
