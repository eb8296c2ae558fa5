# Turns pipelines of commands with literal arguments into data, and refuses all else. Nothing of it is run.
param($Arguments)

function Assert-Node($Node, [string]$Type) {
    if ($Node.GetType().Name -ne $Type) {
        throw "Refused: '$($Node.Extent.Text)' is not allowed; only commands with literal arguments are."
    }
}

function Get-Literal($Node) {
    if ($Node.GetType().Name -eq 'VariableExpressionAst' -and $Node.Extent.Text -in '$true', '$false') {
        return $Node.Extent.Text -eq '$true'
    }
    if ($Node.GetType().Name -ne 'ConstantExpressionAst') { Assert-Node $Node 'StringConstantExpressionAst' }
    $Node.Value
}

function Get-Argument($Node) {
    $items = if ($Node.GetType().Name -eq 'ArrayLiteralAst') { $Node.Elements } else { $Node }
    $values = [Collections.Generic.List[object]]::new()
    foreach ($item in $items) { $values.Add((Get-Literal $item)) }
    @{ Values = $values }
}

function Get-Call($Command) {
    Assert-Node $Command 'CommandAst'
    if ($Command.Redirections.Count) { throw 'Refused: redirection is not allowed.' }
    if ("$($Command.InvocationOperator)" -ne 'Unknown') { throw "Refused: the operators '&' and '.' are not allowed." }
    Assert-Node $Command.CommandElements[0] 'StringConstantExpressionAst'
    $elements = [Collections.Generic.List[hashtable]]::new()
    foreach ($element in $Command.CommandElements | Select-Object -Skip 1) {
        if ($element.GetType().Name -ne 'CommandParameterAst') { $elements.Add((Get-Argument $element)) }
        elseif ($element.Argument) { $elements.Add((Get-Argument $element.Argument) + @{ Parameter = $element.ParameterName }) }
        else { $elements.Add(@{ Parameter = $element.ParameterName }) }
    }
    @{ Name = $Command.CommandElements[0].Value; Elements = $elements }
}

$errors = $null
$script = [Management.Automation.Language.Parser]::ParseInput($Arguments.Text, [ref]$null, [ref]$errors)
if ($errors) { throw "Refused: it is not valid PowerShell. $($errors[0].Message)" }
if ($script.ParamBlock -or $script.ScriptRequirements -or -not $script.EndBlock.Unnamed -or $script.EndBlock.Traps) {
    throw 'Refused: param, #requires, traps and named blocks are not allowed.'
}
$pipelines = [Collections.Generic.List[object]]::new()
foreach ($statement in $script.EndBlock.Statements) {
    Assert-Node $statement 'PipelineAst'
    if ($statement.Background) { throw 'Refused: background jobs are not allowed.' }
    $calls = [Collections.Generic.List[hashtable]]::new()
    foreach ($command in $statement.PipelineElements) { $calls.Add((Get-Call $command)) }
    $pipelines.Add($calls)
}
@{ Pipelines = $pipelines }
