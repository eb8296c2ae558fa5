param($Arguments)
# Reads an event log by record id. Without After it only finds the newest record, unless Minutes asks for
# the latest entries. The answer's Position and Ticks are the next call's After and AfterTicks.

function Read-Log([string]$Condition, [long]$Most, [bool]$Oldest) {
    $query = '*'
    if ($Condition) { $query = "*[System[$Condition]]" }
    try { Get-WinEvent -LogName $Arguments.LogName -FilterXPath $query -MaxEvents $Most -Oldest:$Oldest -ErrorAction Stop }
    catch { if ($_.FullyQualifiedErrorId -notlike 'NoMatchingEventsFound*') { throw } }
}

function Get-EntryType($Record) {
    if ($Record.Keywords -band 0x10000000000000) { return 'FailureAudit' }
    if ($Record.Keywords -band 0x20000000000000) { return 'SuccessAudit' }
    if ($Record.Level -in 1, 2) { return 'Error' }
    if ($Record.Level -eq 3) { return 'Warning' }
    'Information'
}

function Test-Wanted($Record) {
    if ($Arguments.EntryType -and (Get-EntryType $Record) -ne $Arguments.EntryType) { return $false }
    # The Event Viewer shows a provider without this prefix.
    -not $Arguments.Source -or (Test-SameName $Record.ProviderName $Arguments.Source) -or
        (Test-SameName $Record.ProviderName "Microsoft-Windows-$($Arguments.Source)")
}

function ConvertTo-Entry($Record) {
    $message = [string]$Record.Message
    # A source that has no message file still has its values.
    if (-not $message) { $message = @(foreach ($property in $Record.Properties) { [string]$property.Value }) -join "`n" }
    $time = $Record.TimeCreated.ToUniversalTime()
    @{
        Record = [long]$Record.RecordId; Id = [int]$Record.Id
        Ticks = [string]$time.Ticks; Time = $time.ToString('o', [cultureinfo]::InvariantCulture)
        Source = [string]$Record.ProviderName; Type = Get-EntryType $Record; Message = $message
    }
}

$answer = @{ Computer = [Environment]::MachineName; Position = 0; Ticks = '0'; WasCleared = $false; HasMore = $false }
$last = Read-Log '' 1 $false
$conditions = @()
if ($null -ne $Arguments.EventId) { $conditions += "EventID=$([int]$Arguments.EventId)" }
$records = @()

if ($null -ne $Arguments.After) {
    $after = [long]$Arguments.After
    if ($after) {
        # Clearing starts the numbers again, and the log may have grown past the old one since.
        $same = $last
        if ($last -and $last.RecordId -gt $after) { $same = Read-Log "EventRecordID=$after" 1 $false }
        $answer.WasCleared = -not $last -or $last.RecordId -lt $after -or
            ($same -and $same.TimeCreated.ToUniversalTime().Ticks -ne [long]$Arguments.AfterTicks)
        if ($answer.WasCleared) { $after = 0 }
    }
    if ($last -and $last.RecordId -gt $after -and -not $Arguments.OnlyPosition) {
        $conditions += "EventRecordID>$after", "EventRecordID<=$($last.RecordId)"
        $records = @(Read-Log ($conditions -join ' and ') $Arguments.Most $true)
        if ($records.Count -eq $Arguments.Most) {
            $answer.HasMore = $true
            $last = $records[-1]
        }
    }
}
elseif ($Arguments.Minutes) {
    $from = [datetime]::UtcNow.AddMinutes(-$Arguments.Minutes)
    $latest = @(Read-Log ($conditions -join ' and ') $Arguments.Most $false)
    $records = @($latest.Where{ $_.TimeCreated.ToUniversalTime() -ge $from })
    $answer.HasMore = $records.Count -eq $Arguments.Most
}

if ($last) {
    $answer.Position = [long]$last.RecordId
    $answer.Ticks = [string]$last.TimeCreated.ToUniversalTime().Ticks
}
$answer.Entries = @(foreach ($record in $records) { if (Test-Wanted $record) { ConvertTo-Entry $record } })
$answer
