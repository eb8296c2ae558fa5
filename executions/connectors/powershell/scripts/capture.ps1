# What a user's script leaves beside its output: variables, items and warnings. captured.py reads the first two.
# A script block taken from its syntax tree belongs to no runspace, and so runs in the step's.

$CaptureVariable = {
    param($Name, $Variable)
    $value = $Variable.get_Value()
    # Each injected value is an object of its own, so another object there means an assignment.
    if ($__np['Injected'].ContainsKey($Name) -and [object]::ReferenceEquals($__np['Injected'][$Name], $value)) { return }
    if ($__np['SecretNames'] -contains $Name) { $__np['Secrets'][$Name] = $value }

    $limits = $__np['Limits']
    $isRead = $limits['Read'] -isnot [object] -or $limits['Read'] -contains $Name -or $Name -match '\W'
    $room = if ($isRead) { $limits['Large'] } else { $limits['Small'] }
    $characters = $room['Characters']
    if ($characters -ge $room['Left']) { $characters = $room['Left'] }
    if ($value -is [string]) {
        $form, $text = if ($characters -ge $value.Length) { 'text', $value } else { 'large', '' }
    }
    else {
        $json = @{
            Text = [System.Text.StringBuilder]::new(); Characters = $characters; Values = $room['Values']
            Levels = $limits['Levels']; Problem = $null; Stopped = $false
        }
        & $__np['AddJson'] $json $value
        $form = if ($json['Problem'] -is [string]) { $json['Problem'] } else { 'json' }
        $text = $json['Text'].ToString()
    }
    if ($form -like 'large' -and -not $isRead) { $form = 'unread' }
    if ($form -like 'text' -or $form -like 'json') { $room['Left'] = $room['Left'] - $text.Length }
    $__np['Captured'].Add((($Name -replace "`n", ' '), $form, $text) -join "`n")
}.Ast.GetScriptBlock()

# At once, because the script may change the object and emit it again.
$KeepItem = {
    param($Item)
    $json = $__np['Items']
    if ($json['Stopped']) { return }
    if ($json['Text'].Length -ge 1) { $null = $json['Text'].Append(',') }
    & $__np['AddJson'] $json $Item
}.Ast.GetScriptBlock()

$KeepWarning = {
    foreach ($record in $args[0].ReadAll()) {
        $text = $record.Message -replace "`0", ' '
        $__np['ErrorRoom'] = $__np['ErrorRoom'] - $text.Length - 1
        if (-2 -ge $__np['ErrorRoom']) { & $__np['Halt'] }
        $__np['Warnings'].Add($text)
        $null = $__np['News'].Set()
        if ($__np['Traces']) { & $__np['Note'] "WARNING: $text" }
    }
}.Ast.GetScriptBlock()

function Initialize-Capture($Step, $Limits, $Streams) {
    $Step['Limits'] = $Limits
    $Step['Captured'] = [System.Management.Automation.PSDataCollection[string]]::new()
    $Step['Capture'] = $CaptureVariable
    $Step['AddJson'] = $AddJson
    $Step['WriteMembers'] = $WriteMembers
    $Step['KindOf'] = $KindOf
    $Step['Kinds'] = @{}
    if ($Limits['Items']) {
        $Step['KeepItem'] = $KeepItem
        $Step['Items'] = $Limits['Large'] + @{
            Text = [System.Text.StringBuilder]::new(); Levels = $Limits['Levels']; Problem = $null; Stopped = $false
        }
    }
    $Streams.Warning.add_DataAdded($KeepWarning)
}

function Send-Capture($Channel, $Step) {
    if ($Step['Captured'].Count -ge 1) {
        foreach ($variable in $Step['Captured'].ReadAll()) { Send-Frame $Channel 'Variable' $variable }
    }
    $json = $Step['Items']
    if ($json -is [object]) {
        $form = if ($json['Problem'] -is [string]) { $json['Problem'] } else { 'json' }
        Send-Frame $Channel 'Items' ($form, "`n[", $json['Text'].ToString(), ']')
    }
    Send-Frame $Channel 'Captured' ''
}
