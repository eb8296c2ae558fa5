# events: the entries of each log, oldest first: {record, time, id, source, level, keywords, message, data}.

function Get-WinEvent {
    [CmdletBinding()] param([string[]]$LogName, [long]$MaxEvents, [string]$FilterXPath = '*', [switch]$Oldest)
    $entries = (Read-State).events[$LogName[0]]
    if ($null -eq $entries) {
        $message = "There is not an event log on the localhost computer that matches `"$LogName`"."
        return $PSCmdlet.WriteError([Management.Automation.ErrorRecord]::new($message, 'NoMatchingLogsFound', 'ObjectNotFound', $null))
    }
    $found = @(foreach ($entry in $entries) {
        $xml = [xml]"<Event><System><EventID>$($entry.id)</EventID><EventRecordID>$($entry.record)</EventRecordID></System></Event>"
        if ($xml.SelectSingleNode($FilterXPath)) { $entry }
    })
    if (-not $found) {
        $message = 'No events were found that match the specified selection criteria.'
        return $PSCmdlet.WriteError([Management.Automation.ErrorRecord]::new($message, 'NoMatchingEventsFound', 'ObjectNotFound', $null))
    }
    if (-not $Oldest) { [array]::Reverse($found) }
    if ($MaxEvents -and $found.Count -gt $MaxEvents) { $found = $found[0..($MaxEvents - 1)] }
    foreach ($entry in $found) {
        [pscustomobject]@{
            RecordId = [long]$entry.record; TimeCreated = [datetime]$entry.time; Id = [int]$entry.id
            ProviderName = $entry.source; Level = [byte]$entry.level; Keywords = [long]$entry.keywords
            Message = $entry.message; Properties = @(foreach ($value in $entry.data) { [pscustomobject]@{ Value = $value } })
        }
    }
}
