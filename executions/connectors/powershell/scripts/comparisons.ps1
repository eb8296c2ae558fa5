# In PowerShell, $true -eq 'false', $null -ne '' and 0 -eq '' all hold, and scripts guard deletions that way. So where
# a value that was passed in meets text, it is compared as its text. The script's own values keep PowerShell's rules.
# A null carries no mark, so where passed values go is read from the code. `switch` compares text by itself.

# Whole in itself, so that it works in another session, and without quotes, so that it works inside a string.
# It leaves $? as it was, which a call with & would not.
$CompareBlock = '{ param($a, $b, $ok) ' +
    '$fit = { param($v, $t) if ($t -isnot [string]) { , $v } elseif ($v -is [bool] -and $t -eq $v) { $t } ' +
    'elseif ($null -eq $v -or $v -is [bool] -or ($v -is [ValueType] -and -not $t)) { [string]$v } else { , $v } }; ' +
    'BODY; if (-not $ok) { Write-Error 0 -ErrorAction Ignore } }.InvokeReturnAsIs('

function Get-CompareCode($Operator, $IsLeftPassed, $IsRightPassed) {
    $left = if ($IsLeftPassed) { '(& $fit $a $b)' } else { '$a' }
    $right = if ($IsRightPassed) { '(& $fit $b $a)' } else { '$b' }
    if ($Operator -match '^[ic](eq|ne)$') { return $CompareBlock.Replace('BODY', ", ($left -$Operator $right)") }
    # One comparison for each item, which stands on the left as it does in PowerShell's own.
    $each = if ($Operator -like '*in') { '$all = $b; foreach ($b in @($all)) { if (, RIGHT -CASEcontains LEFT)' }
    else { '$all = $a; foreach ($a in @($all)) { if (, LEFT -CASEcontains RIGHT)' }
    $found, $missed = if ($Operator -like '*not*') { '$false', '$true' } else { '$true', '$false' }
    $each = $each.Replace('CASE', $Operator.Substring(0, 1)).Replace('LEFT', $left).Replace('RIGHT', $right)
    $CompareBlock.Replace('BODY', "`$result = $missed; $each { `$result = $found; break } }; `$result")
}

# What $_ stands for here: the start of the pipeline around it, or the subject of the switch or method.
function Get-ItemSource($Variable) {
    for ($node = $Variable; $node; $node = $node.get_Parent()) {
        $owner = $node.get_Parent()
        if ($owner -is [Management.Automation.Language.SwitchStatementAst] -and $node -ne $owner.Condition) { return $owner.Condition }
        if ($node -isnot [Management.Automation.Language.ScriptBlockExpressionAst]) { continue }
        if ($owner -is [Management.Automation.Language.InvokeMemberExpressionAst]) { return $owner.Expression }
        $elements = $owner.get_Parent().PipelineElements
        if ($elements.Count -gt 1 -and $elements[0] -ne $owner) { return $elements[0] }
    }
}

# Whether an expression or statement may yield a passed value, or a part of one, unchanged.
function Test-Passed($Node, $Names) {
    if ($null -eq $Node) { return $false }
    $sources = switch ($Node.GetType().Name -replace 'Ast$') {
        'VariableExpression' {
            $name = Get-VariableName $Node
            if ($name -notin '_', 'PSItem') { return $Names.Contains($name) }
            Get-ItemSource $Node
        }
        { $_ -in 'MemberExpression', 'CommandExpression' } { $Node.Expression }
        { $_ -in 'UsingExpression', 'SubExpression', 'ArrayExpression' } { $Node.SubExpression }
        { $_ -in 'StatementBlock', 'NamedBlock' } { $Node.Statements }
        { $_ -in 'ParenExpression', 'ReturnStatement' } { $Node.Pipeline }
        'IndexExpression' { $Node.Target }
        'ConvertExpression' { $Node.Child }
        'AssignmentStatement' { $Node.Right }
        'ArrayLiteral' { $Node.Elements }
        'Hashtable' { foreach ($pair in $Node.KeyValuePairs) { $pair.Item2 } }
        'IfStatement' { foreach ($clause in $Node.Clauses) { $clause.Item2 }; $Node.ElseClause }
        'TernaryExpression' { $Node.IfTrue; $Node.IfFalse }
        'Command' { return $Names.Contains("function:$($Node.GetCommandName())") }
        'Pipeline' {
            $first, $rest = $Node.PipelineElements
            $changing = foreach ($command in $rest) { if ($command.GetCommandName() -notmatch '^((Where|Select|Sort)(-Object)?|\?)$') { $command } }
            if (-not $changing) { $first }
        }
    }
    foreach ($source in $sources) { if (Test-Passed $source $Names) { return $true } }
    $false
}

function Get-BlockParameter($Block) {
    if ($Block.get_Parent().Parameters) { $Block.get_Parent().Parameters } else { $Block.ParamBlock.Parameters }
}

# Each argument of a call with the parameters that it may reach, in a function of the script or a block in the call.
function Get-CallFlow($Command, $Functions) {
    $function = $Functions["$($Command.GetCommandName())"]
    $blocks = if ($function) { $function.Body } else { $Command.CommandElements.ScriptBlock }
    $parameters = @(foreach ($block in $blocks) { if ($block) { Get-BlockParameter $block } })
    if (-not $blocks) { return }
    $names = @(foreach ($parameter in $parameters) { Get-VariableName $parameter.Name })
    $named = @($Command.CommandElements.ParameterName)
    $positional = @(foreach ($name in $names) { if ($named -notcontains $name) { $name } }) + 'args'
    $at = 0
    $written = $null
    $null, $elements = $Command.CommandElements
    foreach ($element in $elements) {
        if ($element -is [Management.Automation.Language.CommandParameterAst]) {
            $written = $element.ParameterName
            if (-not $element.Argument) { continue }
            $element = $element.Argument
        }
        $reached = if (-not $function -or $element.Splatted) { $names + 'args' }
        elseif ($written) { $names -like "$written*" }
        else { $positional[[Math]::Min($at++, $positional.Count - 1)] }
        $written = $null
        @{ From = $element; To = $reached }
    }
}

function Get-AssignedName($Target) {
    if ($Target -is [Management.Automation.Language.ArrayLiteralAst]) { foreach ($each in $Target.Elements) { Get-AssignedName $each } }
    elseif ($Target -is [Management.Automation.Language.MemberExpressionAst]) { Get-AssignedName $Target.Expression }
    elseif ($Target -is [Management.Automation.Language.IndexExpressionAst]) { Get-AssignedName $Target.Target }
    else { Get-VariableName $Target }
}

# Every way in which a value gets a name.
function Get-Flow($Ast) {
    $functions = @{}
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.FunctionDefinitionAst])) {
        $functions[$node.Name] = $node
        foreach ($statement in $node.Body.EndBlock.Statements) {
            if ($statement -isnot [Management.Automation.Language.AssignmentStatementAst]) { @{ From = $statement; To = "function:$($node.Name)" } }
        }
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.StatementAst])) {
        if ($node -is [Management.Automation.Language.AssignmentStatementAst]) { @{ From = $node.Right; To = Get-AssignedName $node.Left } }
        elseif ($node -is [Management.Automation.Language.ForEachStatementAst]) { @{ From = $node.Condition; To = Get-VariableName $node.Variable } }
        elseif ($node -is [Management.Automation.Language.CommandAst]) { Get-CallFlow $node $functions }
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.ParameterAst])) {
        @{ From = $node.DefaultValue; To = Get-VariableName $node.Name }
    }
}

# $Passed names the variables that start with a boolean, a null or a zero in them.
function Edit-Comparison($Script, $Passed) {
    $parsed = Read-Script $Script
    $comparisons = foreach ($node in Find-Node $parsed['Ast'] ([Management.Automation.Language.BinaryExpressionAst])) {
        if ($node.ErrorPosition.Text -match '^.[ic]?(eq|ne|(not)?(in|contains))$') { $node }
    }
    if (-not $comparisons) { return $Script }

    $names = [Collections.Generic.HashSet[string]]::new([string[]]$Passed, [StringComparer]::OrdinalIgnoreCase)
    $flows = @(Get-Flow $parsed['Ast'])
    do {
        $known = $names.Count
        $flows = foreach ($flow in $flows) {
            if (Test-Passed $flow['From'] $names) { foreach ($name in $flow['To']) { $null = $names.Add($name) } } else { $flow }
        }
    } while ($names.Count -gt $known)

    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($node in $comparisons) {
        $isLeftPassed = Test-Passed $node.Left $names
        $isRightPassed = Test-Passed $node.Right $names
        if (-not ($isLeftPassed -or $isRightPassed)) { continue }
        $start, $end = $node.Extent.StartOffset, $node.Extent.EndOffset
        foreach ($offset in $start, $end) { if (-not $edits.ContainsKey($offset)) { $edits[$offset] = 0, '' } }
        # An outer comparison comes before those in it, and may start or end at the same place. An operand gets
        # parentheses only for a comma, because in 5.1 they reset $?.
        $left = [int]$node.Left.Extent.Text.Contains(',')
        $right = [int]$node.Right.Extent.Text.Contains(',')
        $edits[$start][1] += (Get-CompareCode "$($node.Operator)" $isLeftPassed $isRightPassed) + '(' * $left
        $edits[$node.ErrorPosition.StartOffset] = $node.ErrorPosition.Text.Length, (')' * $left + ',' + '(' * $right)
        $edits[$end][1] = ')' * $right + ', $?)' + $edits[$end][1]
    }
    (Edit-Script $parsed $edits)['Text']
}
