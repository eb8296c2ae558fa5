param($Arguments)
# Without After it only finds the newest event, unless Minutes asks for the latest entries.
# The answer's Position and Ticks are the next call's After and AfterTicks.

function Get-EntryType($Record) {
    if ($Record.Keywords -band 0x10000000000000) { return 'FailureAudit' }
    if ($Record.Keywords -band 0x20000000000000) { return 'SuccessAudit' }
    if ($Record.Level -in 1, 2) { return 'Error' }
    if ($Record.Level -eq 3) { return 'Warning' }
    'Information'
}

function Test-Wanted($Record) {
    if ($null -ne $Arguments.EventId -and $Record.Id -ne [int]$Arguments.EventId) { return $false }
    if ($Arguments.EntryType -and (Get-EntryType $Record) -ne $Arguments.EntryType) { return $false }
    # The Event Viewer shows a provider without this prefix.
    -not $Arguments.Source -or (Test-SameName $Record.ProviderName $Arguments.Source) -or
        (Test-SameName $Record.ProviderName "Microsoft-Windows-$($Arguments.Source)")
}

# A source whose message file is missing or broken still has its values.
function Get-Message($Record) {
    $message = try { $Record.FormatDescription() } catch { '' }
    if ($message) { return $message }
    @(foreach ($property in $Record.Properties) { [string]$property.Value }) -join "`n"
}

function ConvertTo-Entry($Found) {
    $record = $Found.Record
    # An event has the computer's full name, of which this is the first label, cut to 15 characters.
    $writer, $computer = [string]$record.MachineName, $answer.Computer -replace '^([^.]{0,15}).*', '$1'
    $isOwn = $record.RecordId -eq $Found.Number -and (Test-SameName $writer $computer)
    @{
        Number = $Found.Number; Record = $record.RecordId; Id = [int]$record.Id
        Machine = [string]$record.MachineName; Log = [string]$record.LogName; IsForwarded = -not $isOwn
        Ticks = [string]$Found.Ticks; Time = [datetime]::new($Found.Ticks, 'Utc').ToString('o', [cultureinfo]::InvariantCulture)
        Source = [string]$record.ProviderName; Type = Get-EntryType $record; Message = [string](Get-Message $record)
    }
}

# The Number of the event that a stored record id means. If that is gone, all that is left came after it.
function Find-Number([long]$RecordId, [long]$Ticks) {
    $condition = if ($RecordId) { "EventRecordID=$RecordId" }
    $same = Search-Log $condition -Backwards -Take { param($Found) $Found.Ticks -eq $Ticks -and [long]$Found.Record.RecordId -eq $RecordId }
    if ($same) { $same.Number } else { $RecordId }
}

# Adds the entries after $After, and returns the last event that it has dealt with.
function Read-Onward([long]$After, $First) {
    # With $First among its results, the query has a place for the bookmark even if nothing matches.
    $filter = if ($idFilter -and $First.Record.RecordId) { "$idFilter or EventRecordID=$($First.Record.RecordId)" }
    $state = @{ Left = [int]$Arguments.Most }
    $last = Search-Log $filter $First.Record.Bookmark -Take {
        param($Found)
        if ($Found.Number -le $After) { return $false }
        if ($Found.Number -gt $newest.Number) { return $true }
        if (Test-Wanted $Found.Record) { $entries.Add((ConvertTo-Entry $Found)) }
        $state.Left -= 1
        $state.Left -eq 0
    }
    if ($last -and $last.Number -lt $newest.Number) { $last } else { $newest }
}

$answer = @{ Computer = [Environment]::MachineName; Position = 0; Ticks = '0'; After = 0; Lost = 0; WasCleared = $false; HasMore = $false }
$entries = [Collections.Generic.List[hashtable]]::new()
$idFilter = if ($null -ne $Arguments.EventId) { "EventID=$([int]$Arguments.EventId)" }
$newest = $reached = Search-Log -Backwards

if ($null -ne $Arguments.After) {
    $after, $ticks = [long]$Arguments.After, [long]$Arguments.AfterTicks
    if ($Arguments.AfterIsRecordId -and $ticks) { $after = Find-Number $after $ticks }
    $first = if ($after -and $newest) { Search-Log -From (New-Bookmark $newest.Record.Bookmark $after) }
    # Clearing starts the numbers again, and the log may have grown past the old one since.
    $answer.WasCleared = $after -and (-not $first -or $first.Number -lt $after -or ($first.Number -eq $after -and $first.Ticks -ne $ticks))
    if ($answer.WasCleared -or -not $after) {
        $after = 0
        $first = Search-Log
    }
    elseif (-not $Arguments.AfterIsRecordId) { $answer.Lost = [Math]::Max([long]0, $first.Number - $after - 1) }
    $answer.After = $after
    if ($first -and $newest -and $newest.Number -gt $after -and -not $Arguments.OnlyPosition) {
        $reached = Read-Onward $after $first
        $answer.HasMore = $reached.Number -lt $newest.Number
    }
}
elseif ($Arguments.Minutes) {
    $earliest = [datetime]::UtcNow.AddMinutes(-$Arguments.Minutes).Ticks
    $state = @{ Left = [int]$Arguments.Most; Recent = 0 }
    $null = Search-Log $idFilter -Backwards -Take {
        param($Found)
        if ($Found.Ticks -ge $earliest) {
            $state.Recent += 1
            if (Test-Wanted $Found.Record) { $entries.Add((ConvertTo-Entry $Found)) }
        }
        $state.Left -= 1
        $state.Left -eq 0
    }
    $answer.HasMore = $state.Recent -eq $Arguments.Most
}

if ($reached) { $answer.Position, $answer.Ticks = $reached.Number, [string]$reached.Ticks }
$answer.Entries = $entries.ToArray()
$answer
