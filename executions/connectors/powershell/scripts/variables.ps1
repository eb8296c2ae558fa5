# Gives a script the values that it reads as $name, and notes them in the step's table.
function Set-InjectedVariable($Runspace, $Step, $Names, $Ast) {
    $injected = $Step['Injected']
    $variables = $Runspace.SessionStateProxy.PSVariable
    foreach ($name in $Names) {
        if ($ReservedNames.Contains($name) -or $name -like '__np*') { continue }
        $value = $Step['Params'][$name]
        if ($value -is [string]) { $value = [string]::Copy($value) }
        $variable = [psvariable]::new($name, $value)
        $injected[$name] = $variable.get_Value()
        $variables.Set($variable)
    }
    # `$name = $name` is an assignment too, although it leaves no trace in the variable.
    foreach ($statement in $Ast.EndBlock.Statements) {
        if ($statement -is [System.Management.Automation.Language.AssignmentStatementAst]) {
            $injected.Remove("$($statement.Left)".Trim('${}'))
        }
    }
}

# The inputs for the script's own param block, which would otherwise hide them. A default that reads a value stays.
function Get-ScriptArgument($Inputs, $Ast) {
    $arguments = @{}
    foreach ($parameter in $Ast.ParamBlock.Parameters) {
        $name = $parameter.Name.VariablePath.UserPath
        if ($Inputs.ContainsKey($name) -and "$($parameter.DefaultValue)" -notmatch '__np|\$Params') { $arguments[$name] = $Inputs[$name] }
    }
    $arguments
}
