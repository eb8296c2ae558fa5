# Notes every value that a variable named like a secret is given. Its last value would not do: a loop makes
# many passwords, a function keeps its own, and a careful script clears the variable.

# It stands before an assignment, and so gets its value. Another session has no such table, and gets a blank one.
$SecretSink = '$global:ExecutionContext.SessionState.PSVariable.GetValue(''__npSecrets'', @{})[[guid]::NewGuid()] = '

# Each variable that gets a value, with the place and the code that note it.
function Get-SecretNote($Ast) {
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.ParameterAst])) {
        $owner = $node.get_Parent()
        $body = if ($owner -is [Management.Automation.Language.ParamBlockAst]) { $owner.get_Parent() } else { $owner.Body }
        foreach ($first in $body.BeginBlock, $body.ProcessBlock, $body.EndBlock) {
            if ($first.Statements) { , ($node.Name, $first.Statements[0].Extent.StartOffset, "$SecretSink$($node.Name); ") }
        }
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.ForEachStatementAst])) {
        , ($node.Variable, ($node.Body.Extent.StartOffset + 1), "$SecretSink$($node.Variable); ")
    }
    foreach ($node in Find-Node $Ast ([Management.Automation.Language.AssignmentStatementAst])) {
        , ($node.Left, $node.Extent.StartOffset, $SecretSink)
        if ($node.get_Parent().Statements) {
            foreach ($each in $node.Left.Elements) { , ($each, $node.Extent.EndOffset, "; $SecretSink`${$(Get-VariableName $each)}") }
        }
    }
}

function Edit-SecretAssignment($Script, $Names) {
    $parsed = Read-Script $Script
    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($note in Get-SecretNote $parsed['Ast']) {
        $variable, $offset, $code = $note
        if ($Names -notcontains (Get-VariableName $variable) -or (Test-OtherSession $variable $parsed)) { continue }
        if ($edits.ContainsKey($offset)) { $edits[$offset][1] += $code } else { $edits[$offset] = 0, $code }
    }
    (Edit-Script $parsed $edits)['Text']
}

function Initialize-SecretWatch($Runspace, $Step, $Names) {
    $Step['SecretNames'] = $Names
    $Step['Secrets'] = @{}
    Set-StepConstant $Runspace '__npSecrets' $Step['Secrets']
}

function Send-Secret($Channel, $Step) {
    $sent = [Collections.Generic.HashSet[string]]::new()
    foreach ($value in $Step['Secrets'].get_Values()) {
        # What is longer than the limit is in no result.
        if ($value -is [string] -and $value.Length -le $Step['Limit'] -and $sent.Add($value)) { Send-Frame $Channel 'Secret' $value }
    }
}
