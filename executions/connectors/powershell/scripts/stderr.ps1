# Before 7.2, a program's stderr obeys $ErrorActionPreference, so that its first line stops a script, and it makes
# $? false. So the script is changed to start programs as `& $module program arguments`, in a module whose
# preference is Continue. PowerShell still binds the arguments itself, and all other commands keep their preference.

# Whether a name is a program is known only when it is called. This gives the module and puts the program into
# $__npProgram. Any other command it gives back, and $__npProgram is then an empty list, which splats to nothing.
$ChooseCaller = {
    $command = $args[0]
    $global:__npProgram = @()
    if ($command -is [psmoduleinfo]) {
        return { $first = $args[0]; $rest = @($args | Select-Object -Skip 1); & $command $first @rest }.GetNewClosure()
    }
    $found = $command
    if ($found -isnot [System.Management.Automation.CommandInfo] -and $found -isnot [scriptblock] -and "$found") {
        $found = $ExecutionContext.InvokeCommand.GetCommand("$found", 'All')
    }
    $isAlias = $found -is [System.Management.Automation.AliasInfo]
    if ($isAlias) { $found = $found.ResolvedCommand }
    if ($found -isnot [System.Management.Automation.ApplicationInfo]) { return , $command }
    $global:__npProgram = if ($command -is [string] -and -not $isAlias) { $command } else { $found.Path }
    $global:__npLenient.SessionState.PSVariable.Set('OutputEncoding', $OutputEncoding)
    $global:__npLenient
}.Ast.GetScriptBlock()

# A block that is sent to another runspace as text finds none of our variables there.
$BeforeCommand = '(& $global:ExecutionContext.SessionState.PSVariable.GetValue(''__npChoose'', ' +
    '{ $global:__npProgram = @(); , $args[0] }) '
$AfterCommand = ') @global:__npProgram '
$ProgramStatus = '$($? -or ($global:__npProgram -is [string] -and $global:LASTEXITCODE -eq 0))'

function Test-PossibleProgram($Command, $Known) {
    $first = $Command.CommandElements[0]
    # Asking what it is would change the $? among its arguments.
    if ($first -is [Management.Automation.Language.ScriptBlockExpressionAst] -or $Command.Extent.Text.Contains('$?')) { return $false }
    if ($Command.CommandElements[1] -is [Management.Automation.Language.ScriptBlockExpressionAst]) { return $false }
    $name = $Command.GetCommandName()
    -not $name -or -not ($name -cmatch '^[A-Z]\w*-[A-Z]\w*$' -or $name -like '*.ps1' -or $Known -contains $name)
}

# The command that alone decides this $?: that of the statement before, whose output may be assigned or dropped.
function Get-CommandBefore($Status) {
    $statement = $Status
    do {
        while ($statement -and -not $statement.get_Parent().Statements) { $statement = $statement.get_Parent() }
        if (-not $statement -or $statement -is [Management.Automation.Language.LoopStatementAst]) { return }
        $block = $statement.get_Parent()
        $position = $block.Statements.IndexOf($statement)
        $statement = $block
    } while ($position -eq 0 -and $block.get_Parent() -is [Management.Automation.Language.SubExpressionAst])
    if ($position -lt 1) { return }
    $before = $block.Statements[$position - 1]
    if ($before -is [Management.Automation.Language.AssignmentStatementAst]) { $before = $before.Right }
    if ($before -isnot [Management.Automation.Language.PipelineAst]) { return }
    $first, $others = $before.PipelineElements
    foreach ($other in $others) { if ($other.Extent.Text -notmatch '^Out-(Null|String|Host)$') { return } }
    $first
}

function Edit-ProgramCall($Script) {
    $parsed = Read-Script $Script
    # These have languages of their own.
    if ($parsed['Tokens'].Kind -match '^(Workflow|Configuration|Data)$') { return $Script }
    $known = @($ExecutionContext.InvokeProvider.ChildItem.GetNames('alias:', 'ReturnAllContainers', $false))
    $known += @(Find-Node $parsed['Ast'] ([Management.Automation.Language.FunctionDefinitionAst])).Name
    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    $changed = @(foreach ($command in Find-Node $parsed['Ast'] ([Management.Automation.Language.CommandAst])) {
            if (-not (Test-PossibleProgram $command $known) -or (Test-OtherSession $command $parsed)) { continue }
            $name = $command.CommandElements[0].Extent
            $operator = if ($command.InvocationOperator -like 'Unknown') { '& ' }
            $edits[$name.StartOffset] = 0, "$operator$BeforeCommand"
            $edits[$name.EndOffset] = 0, $AfterCommand
            $command
        })
    if ($changed -and $Script.Contains('$?')) {
        foreach ($variable in Find-Node $parsed['Ast'] ([Management.Automation.Language.VariableExpressionAst])) {
            if ($variable.Extent.Text -eq '$?' -and $changed -contains (Get-CommandBefore $variable)) {
                $edits[$variable.Extent.StartOffset] = 2, $ProgramStatus
            }
        }
    }
    $edited = Edit-Script $parsed $edits
    if ($edited['Errors']) { $Script } else { $edited['Text'] }
}

# This runs in the step's runspace, to which a module belongs.
$PrepareForPrograms = {
    $global:__npLenient = New-Module { $ErrorActionPreference = 'Continue' }
    $global:__npProgram = @()
    # 5.1 pipes text to programs as ASCII, with a question mark for any other character.
    $global:OutputEncoding = [System.Console]::InputEncoding
}.Ast.GetScriptBlock()

function Initialize-ProgramCall($Runspace, $Step) {
    Set-StepConstant $Runspace '__npChoose' $ChooseCaller
    $Step['Prepare'] = $PrepareForPrograms
}
