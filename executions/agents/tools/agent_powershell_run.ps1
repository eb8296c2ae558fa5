# Runs pipelines that the policy has passed. They come as data: command names and lists of arguments.
param($Arguments)
trap { throw (Get-Reason $_) }

function Invoke-Call($Call, $Items, [bool]$IsFirst) {
    $command = Get-Command -Name $Call.Name -CommandType Cmdlet, Function -ErrorAction Ignore | Select-Object -First 1
    if (-not $command) { throw "This machine does not have $($Call.Name)." }
    $given = @{}
    foreach ($parameter in $Call.Parameters) { $given[$parameter.Name] = $parameter.Value }
    if ($Call.Paths.Count) { $given['LiteralPath'] = @($Call.Paths | ForEach-Object { Resolve-AgentPath $_ }) }
    if (-not $IsFirst) { return $Items | & $command @given -ErrorAction Stop }
    $found = @(& $command @given -ErrorAction Stop | Select-Object -First ($Arguments.MostItems + 1))
    if ($found.Count -gt $Arguments.MostItems) { throw "$($Call.Name) yields more than $($Arguments.MostItems) items. Ask for less." }
    $found
}

$texts = foreach ($pipeline in $Arguments.Pipelines) {
    $items = @()
    $isFirst = $true
    foreach ($call in $pipeline.Calls) {
        $items = @(Invoke-Call $call $items $isFirst)
        $isFirst = $false
        # Only plain values go on. A live object leads to others: a process to its environment, a line to its drive.
        if ($call.IsText) { $items = @(foreach ($item in $items) { $item.ToString() }) }
        elseif ($call.Columns.Count) { $items = @($items | Select-Object -Property @($call.Columns) -ExcludeProperty 'Cim*', 'PS*') }
    }
    ($items | Out-String -Width 4096) -replace '(?m)(?<![ \t])[ \t]+(?=\r?$)'
}
$text = ($texts -join "`n").Trim("`r", "`n")
@{ Text = $text.Substring(0, [Math]::Min($text.Length, [int]$Arguments.MostCharacters)) }
