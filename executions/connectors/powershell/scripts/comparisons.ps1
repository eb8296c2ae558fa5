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

$HandingMethods = '^(Where|ForEach|GetEnumerator|Clone|ToArray|Dequeue|Pop|Peek|Invoke)$'

function Get-PipedSource($Command) {
    $elements = $Command.get_Parent().PipelineElements
    if ($elements.Count -gt 1 -and $elements[0] -ne $Command) { $elements[$elements.IndexOf($Command) - 1] }
}

# What $_ stands for here: what is piped to the command around it, or the subject of the switch or method.
function Get-ItemSource($Variable) {
    for ($node = $Variable; $node; $node = $node.get_Parent()) {
        $owner = $node.get_Parent()
        if ($owner -is [Management.Automation.Language.SwitchStatementAst] -and $node -ne $owner.Condition) { return $owner.Condition }
        if ($node -isnot [Management.Automation.Language.ScriptBlockExpressionAst]) { continue }
        if ($owner -is [Management.Automation.Language.InvokeMemberExpressionAst]) { return $owner.Expression }
        $elements = $owner.get_Parent().PipelineElements
        if ($elements.Count -gt 1 -and $elements[0] -ne $owner) { return $elements[0], (Get-PipedSource $owner) }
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
        'ForEachStatement' { $Node.Body }
        'SwitchStatement' { foreach ($clause in $Node.Clauses) { $clause.Item2 }; $Node.Default }
        'TryStatement' { $Node.Body }
        'ScriptBlockExpression' { $Node.ScriptBlock.EndBlock; $Node.ScriptBlock.ProcessBlock }
        'BinaryExpression' { if ("$($Node.Operator)" -in 'Plus', 'QuestionQuestion') { $Node.Left; $Node.Right } }
        'InvokeMemberExpression' { if ($Node.Member.Value -match $HandingMethods) { $Node.Expression } }
        'Pipeline' { $Node.PipelineElements[-1] }
        'Command' {
            $name = $Node.GetCommandName()
            if ($Names.Contains("function:$name")) { return $true }
            if ($name -match '^((Where|Select|Sort|Group)(-Object)?|\?)$') { Get-PipedSource $Node }
            elseif (-not $name -or $name -match '^(ForEach(-Object)?|%|New-Object|Write-Output|echo)$') { $Node.CommandElements }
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
    $blocks = if ($function) { $function.Body }
    else { foreach ($element in $Command.CommandElements) { $element.ScriptBlock; $Functions['$' + (Get-VariableName $element)] } }
    $parameters = @(foreach ($block in $blocks) { if ($block) { Get-BlockParameter $block } })
    if (-not $blocks) { return }
    $names = @(foreach ($parameter in $parameters) { Get-VariableName $parameter.Name })
    if ($function) { @{ From = Get-PipedSource $Command; To = $names + 'input' } }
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
        if ($node -is [Management.Automation.Language.AssignmentStatementAst]) {
            @{ From = $node.Right; To = Get-AssignedName $node.Left }
            if ($node.Right.Expression.ScriptBlock) { $functions['$' + (Get-VariableName $node.Left)] = $node.Right.Expression.ScriptBlock }
        }
        elseif ($node -is [Management.Automation.Language.ForEachStatementAst]) { @{ From = $node.Condition; To = Get-VariableName $node.Variable } }
        elseif ($node -is [Management.Automation.Language.CommandAst]) { Get-CallFlow $node $functions }
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.InvokeMemberExpressionAst])) {
        $reached = if ($node.Member.Value -match '^(Add|AddRange|Insert|Enqueue|Push)$') { Get-AssignedName $node.Expression }
        elseif ($block = $functions['$' + (Get-VariableName $node.Expression)]) {
            foreach ($parameter in Get-BlockParameter $block) { Get-VariableName $parameter.Name }
        }
        if ($reached) { foreach ($argument in $node.Arguments) { @{ From = $argument; To = $reached } } }
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.ParameterAst])) {
        @{ From = $node.DefaultValue; To = Get-VariableName $node.Name }
    }
}

$Operators = '^[ic]?(eq|ne|(not)?(in|contains))$'

# An argument as an expression. There, a bare word would be a command.
function Get-ArgumentCode($Node) {
    if ($Node -is [Management.Automation.Language.ArrayLiteralAst]) {
        return '(' + (@(foreach ($each in $Node.Elements) { Get-ArgumentCode $each }) -join ',') + ')'
    }
    if ("$($Node.StringConstantType)" -ne 'BareWord') { return $Node.Extent.Text }
    if ($Node -is [Management.Automation.Language.ExpandableStringExpressionAst]) { return '"' + $Node.Extent.Text + '"' }
    "'" + [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($Node.Value) + "'"
}

# The parts of `Where-Object Name -eq Value`, which compares without an expression.
function Get-ShortFilter($Command) {
    if ($Command.GetCommandName() -notmatch '^(Where(-Object)?|\?)$') { return }
    $null, $elements = $Command.CommandElements
    $operator = @($elements.ParameterName) -match $Operators
    $others = @($elements.ParameterName) -match '.' -notmatch "$Operators|^(Prop|Val)"
    $operands = @(foreach ($element in $elements) { if (-not $element.ParameterName) { $element } })
    if ($operator.Count -ne 1 -or $others -or $operands.Count -ne 2) { return }
    if (@($elements)[0].ParameterName -like 'Val*') { [array]::Reverse($operands) }
    @{ Command = $Command; Operator = $operator[0] -replace '^(?!c(?!ont)|i(?!n$))', 'i'; Property = $operands[0]; Value = $operands[1] }
}

# $Passed names the variables that start with a boolean, a null or a zero in them.
function Edit-Comparison($Script, $Passed) {
    $parsed = Read-Script $Script
    $comparisons = foreach ($node in Find-Node $parsed['Ast'] ([Management.Automation.Language.BinaryExpressionAst])) {
        if ($node.ErrorPosition.Text -match '^.[ic]?(eq|ne|(not)?(in|contains))$') { $node }
    }
    $filters = if ($Script -match 'where|\?') {
        foreach ($node in Find-Node $parsed['Ast'] ([Management.Automation.Language.CommandAst])) { Get-ShortFilter $node }
    }
    if (-not ($comparisons -or $filters)) { return $Script }

    $names = [Collections.Generic.HashSet[string]]::new([string[]]$Passed, [StringComparer]::OrdinalIgnoreCase)
    $flows = @(Get-Flow $parsed['Ast'])
    do {
        $known = $names.Count
        $flows = foreach ($flow in $flows) {
            if (Test-Passed $flow['From'] $names) { foreach ($name in $flow['To']) { $null = $names.Add($name) } } else { $flow }
        }
    } while ($names.Count -gt $known)

    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($filter in $filters) {
        $command = $filter['Command']
        $isLeftPassed = Test-Passed (Get-PipedSource $command) $names
        $isRightPassed = Test-Passed $filter['Value'] $names
        if (-not ($isLeftPassed -or $isRightPassed)) { continue }
        $start, $end = $command.CommandElements[0].Extent.EndOffset, $command.Extent.EndOffset
        $code = (Get-CompareCode $filter['Operator'] $isLeftPassed $isRightPassed) +
        '$_.(' + (Get-ArgumentCode $filter['Property']) + '), ' + (Get-ArgumentCode $filter['Value']) + ', $true)'
        $breaks = $command.Extent.Text.Split("`n").Count - $code.Split("`n").Count
        $edits[$start] = ($end - $start), (' { ' + $code + "`n" * $breaks + ' }')
        $comparisons = foreach ($node in $comparisons) { if ($node.Extent.StartOffset -lt $start -or $node.Extent.StartOffset -ge $end) { $node } }
    }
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
