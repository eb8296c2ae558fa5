# Binds templates. Each arrives in the script as a slot: the variable ${global:__np<number>}. Only the
# names of slots are ever written into the code, so no value can change how the script parses.

$SlotPattern = [regex]'\$\{global:__np(\d+)\}'

# The tokens that may touch a slot, including those inside "$( )".
function Get-SlotToken($Tokens) {
    foreach ($token in $Tokens) {
        if ($token.Text.IndexOf('$') -lt 0) { continue }
        $token
        if ($token -is [Management.Automation.Language.StringExpandableToken]) { Get-SlotToken $token.NestedTokens }
    }
}

$IsSlot = [Func[Management.Automation.Language.Ast, bool]]{
    $args[0] -is [Management.Automation.Language.VariableExpressionAst] -and
    $args[0].VariablePath.UserPath -match '^global:__np\d+\s*$'
}

function Get-SlotNumber($Variable) {
    [int]$Variable.VariablePath.UserPath.Substring('global:__np'.Length).Trim()
}

# Turns a whole single-quoted string into a new slot, and returns the code that stands for it.
# The line breaks of its source move into the slot's name, which keeps the line numbers.
function Add-StringSlot($Slots, [string]$Content, [string]$Source, $Token) {
    $pieces = $SlotPattern.Split($Content)
    for ($i = 1; $i -lt $pieces.Count; $i += 2) {
        $slot = $Slots[[int]$pieces[$i]]
        $slot['Done'] = $true
        $pieces[$i] = $slot['Text']
        if ($slot['Text'] -isnot [string]) { $slot['Refusal'] = $slot['Problem'] }
    }
    '"${global:__np' + $Slots.Count + ($Source -replace '[^\r\n]') + '}"'
    $Slots.Add(@{ Text = -join $pieces; Line = $Token.Extent.StartLineNumber })
}

# Makes slots expand where PowerShell would take them literally.
function Open-Literal($Parsed, $Slots) {
    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($token in Get-SlotToken $Parsed['Tokens']) {
        $start = $token.Extent.StartOffset
        $kind = [string]$token.Kind
        if ($kind -eq 'Comment') {
            foreach ($match in $SlotPattern.Matches($token.Text)) { $Slots[[int]$match.Groups[1].get_Value()]['Done'] = $true }
        }
        elseif ($kind -eq 'StringLiteral' -or $kind -eq 'HereStringLiteral') {
            if ($SlotPattern.IsMatch($token.Text)) {
                $edits[$start] = $token.Text.Length, (Add-StringSlot $Slots $token.get_Value() $token.Text $token)
            }
        }
        elseif ($kind -eq 'Generic' -and -not $token.Text.Contains('$(')) {
            # A quoted part of a word, as in --name='{{x}}'.
            foreach ($part in [regex]::Matches($token.Text, '(?s)`.|"(?:`.|[^"`])*"|\x27((?:\x27\x27|[^\x27])*)\x27')) {
                $content = $part.Groups[1].get_Value().Replace("''", "'")
                if ($SlotPattern.IsMatch($content)) {
                    $edits[$start + $part.Index] = $part.Length, (Add-StringSlot $Slots $content $content $token)
                }
            }
        }
        elseif ($kind -eq 'Parameter' -and $token.Text -match '=.*\$$') {
            # In -Dname={{x}}, escaping the dash turns the parameter into a word.
            $end = $token.Extent.EndOffset
            $match = $SlotPattern.Match($Parsed['Text'], $end - 1)
            if ($match.Success -and $match.Index -eq $end - 1) { $edits[$start] = 0, '`' }
        }
    }
    # In "${{price}}" the author's dollar sign and the slot's would read as the variable $$.
    foreach ($match in [regex]::Matches($Parsed['Text'], '(?<!`)\$(?=\$\{global:__np(\d+)\})')) {
        if (-not $Slots[[int]$match.Groups[1].get_Value()]['Done']) { $edits[$match.Index] = 0, '`' }
    }
    Edit-Script $Parsed $edits
}

# Whether a slot that a dot follows starts an argument such as {{name}}.log or {{name}}.*
# PowerShell would read a property in the first, and two arguments in the second.
function Test-DottedWord($Variable) {
    $owner = $Variable.get_Parent()
    while ($owner.Extent.StartOffset -eq $Variable.Extent.StartOffset -and
        ($owner -is [Management.Automation.Language.MemberExpressionAst] -or
        $owner -is [Management.Automation.Language.IndexExpressionAst])) {
        if ($owner -is [Management.Automation.Language.InvokeMemberExpressionAst]) { return $false }
        $owner = $owner.get_Parent()
    }
    if ($owner -is [Management.Automation.Language.ArrayLiteralAst]) { $owner = $owner.get_Parent() }
    $owner -is [Management.Automation.Language.CommandAst] -or
    $owner -is [Management.Automation.Language.CommandParameterAst] -or
    $owner -is [Management.Automation.Language.FileRedirectionAst]
}

# Returns the script to run (Script), the variables that it needs, and what forbids running it (Problems).
function Resolve-Placeholder($Script, $Places, $Values) {
    $variables = @{}
    $slots = [Collections.Generic.List[hashtable]]::new()
    foreach ($place in $Places) {
        $slots.Add($Values[$place['Number']] + @{ Line = $place['Line'] })
    }

    $Parsed = Open-Literal (Read-Script $Script) $slots
    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($variable in $Parsed['Ast'].FindAll($IsSlot, $true)) {
        $slot = $slots[(Get-SlotNumber $variable)]
        $slot['Done'] = $true
        $isText = $variable.get_Parent() -is [Management.Automation.Language.ExpandableStringExpressionAst]
        $beforeDot = $Parsed['Text'][$variable.Extent.EndOffset] -eq '.'
        if ($beforeDot -and -not $slot['HasMembers'] -and (Test-DottedWord $variable)) {
            $edits[$variable.Extent.EndOffset] = 0, '`'
            $isText = $true
        }
        if (Test-OtherSession $variable $Parsed) { $edits[$variable.Extent.StartOffset + 2] = 'global'.Length, 'using' }
        $name = $variable.VariablePath.UserPath.Substring('global:'.Length)
        if ($slot['Problem'] -and -not ($isText -and $slot['Text'])) { $slot['Refusal'] = $slot['Problem'] }
        elseif ($isText -or -not $slot.ContainsKey('Data')) { $variables[$name] = $slot['Text'] }
        else { $variables[$name] = $slot['Data'] }
    }
    $Parsed = Edit-Script $Parsed $edits

    $problems = foreach ($slot in $slots) {
        if (-not $slot['Done']) {
            "A template cannot stand here. Assign it to a variable first, or put the whole word in quotes. (line $($slot['Line']))"
        }
        elseif ($slot['Refusal']) { "$($slot['Refusal']) (line $($slot['Line']))" }
    }
    @{ Script = $Parsed['Text']; Variables = $variables; Problems = $problems }
}
