# Reads and changes a script before it runs. No change adds or removes a line.

function Read-Script([string]$Text) {
    $tokens = $null
    $errors = $null
    $ast = [System.Management.Automation.Language.Parser]::ParseInput($Text, [ref]$tokens, [ref]$errors)
    @{ Text = $Text; Ast = $ast; Tokens = $tokens; Errors = $errors }
}

# $Edits maps an offset to the length to remove there and the text to put in.
function Edit-Script($Parsed, [Collections.Generic.SortedDictionary[int, object]]$Edits) {
    if ($Edits.Count -eq 0) { return $Parsed }
    $text = [Text.StringBuilder]::new()
    $done = 0
    foreach ($edit in $Edits.GetEnumerator()) {
        $null = $text.Append($Parsed['Text'], $done, $edit.Key - $done).Append([string]$edit.get_Value()[1])
        $done = $edit.Key + $edit.get_Value()[0]
    }
    Read-Script ([string]$text.Append($Parsed['Text'].Substring($done)))
}

function Find-Node($Ast, [type]$Type) {
    $Ast.FindAll({ $args[0] -is $Type }, $true)
}

# The name of a variable without its scope, also if it has a type before it.
function Get-VariableName($Node) {
    while ($Node -is [Management.Automation.Language.AttributedExpressionAst]) { $Node = $Node.Child }
    if ($Node -is [Management.Automation.Language.VariableExpressionAst]) {
        $Node.VariablePath.UserPath -replace '^(global|script|local|private):'
    }
}

# Whether this is an argument of a command that runs its block in another session.
function Test-SessionArgument($Node) {
    $command = $Node.get_Parent()
    if ($command -is [Management.Automation.Language.CommandParameterAst]) { $command = $command.get_Parent() }
    if ($command -isnot [Management.Automation.Language.CommandAst]) { return $false }
    $parameters = @($command.CommandElements.ParameterName)
    switch -Regex ($command.GetCommandName()) {
        '^(Start-Job|sajb|Start-ThreadJob)$' { return $true }
        '^(ForEach-Object|foreach|%)$' { if ($parameters -like 'Par*') { return $true } }
        '^(Invoke-Command|icm)$' {
            $namesTarget = $parameters -match '^(Comp|Cn$|Sess|HostName|VM|Conn|Cont)'
            $first = $command.CommandElements[1]
            $startsWithTarget = $first -ne $Node -and $first -isnot [Management.Automation.Language.CommandParameterAst]
            if ($namesTarget -or $startsWithTarget) { return $true }
        }
    }
    $false
}

# Whether this is inside a block that runs in another session, which only sees $using: variables.
function Test-OtherSession($Inner, $Parsed) {
    for ($node = $Inner.get_Parent(); $node; $node = $node.get_Parent()) {
        if ($node -is [Management.Automation.Language.FunctionDefinitionAst]) { $name = "function:$($node.Name)" }
        elseif ($node -isnot [Management.Automation.Language.ScriptBlockExpressionAst]) { continue }
        elseif (Test-SessionArgument $node) { return $true }
        else { $name = Get-VariableName $node.get_Parent().get_Parent().Left }
        if (-not $name) { continue }
        if ($null -eq $Parsed['Sent']) {
            $Parsed['Sent'] = @(foreach ($variable in Find-Node $Parsed['Ast'] ([Management.Automation.Language.VariableExpressionAst])) {
                    if (Test-SessionArgument $variable) { Get-VariableName $variable }
                })
        }
        if ($Parsed['Sent'] -contains $name) { return $true }
    }
    $false
}
