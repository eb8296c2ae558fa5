# events: the entries of each log, oldest first: {record, time, id, source, level, keywords, message, data}.
# One that is `broken` has a message that cannot be rendered. A forwarded one has its source's `record`, `computer`
# and `log`, and `number` for its place in this log.

function Find-Event([string]$Log, [string]$XPath, [bool]$Backwards) {
    $entries = (Read-State).events[$Log]
    if ($null -eq $entries) { throw 'The specified channel could not be found.' }
    $script:BookmarkType ??= & "$PSScriptRoot/bookmark.ps1"
    $direction = $Backwards ? " Direction='backward'" : ''
    if ($Backwards) { [array]::Reverse($entries) }
    foreach ($entry in $entries) {
        $xml = [xml]"<Event><System><EventID>$($entry.id)</EventID><EventRecordID>$($entry.record)</EventRecordID></System></Event>"
        if (-not $xml.SelectSingleNode($XPath)) { continue }
        $number = [long]($entry.number ?? $entry.record)
        $text = "<BookmarkList$direction>`r`n  <Bookmark Channel='$Log' RecordId='$number' IsCurrent='true'/>`r`n</BookmarkList>"
        $record = [pscustomobject]@{
            RecordId = $entry.record; TimeCreated = [datetime]$entry.time; Id = [int]$entry.id
            ProviderName = $entry.source; Level = [byte]$entry.level; Keywords = [long]$entry.keywords
            MachineName = $entry.computer ?? "$([Environment]::MachineName).corp.test"; LogName = $entry.log ?? $Log
            Properties = @(foreach ($value in $entry.data) { [pscustomobject]@{ Value = $value } })
            Bookmark = $script:BookmarkType::new($text); _Number = $number; _Entry = $entry
        }
        Add-Member -InputObject $record ScriptMethod Dispose { }
        Add-Member -InputObject $record ScriptMethod FormatDescription -PassThru {
            if ($this._Entry.broken) { throw 'The description string for parameter reference (%1) could not be found' }
            $this._Entry.message
        }
    }
}

function New-EventReader($Query) {
    $reader = [pscustomobject]@{ BatchSize = 64; _At = 0; _Query = $Query; _Found = @(Find-Event $Query.Log $Query.XPath $Query.ReverseDirection) }
    Add-Member -InputObject $reader ScriptMethod Dispose { }
    Add-Member -InputObject $reader ScriptMethod ReadEvent {
        if ($this._At -gt $this._Found.Count) { throw 'The reader is past its end.' }
        $this._At += 1
        $this._Found[$this._At - 1]
    }
    # As EvtSeek without EvtSeekStrict: a bookmark outside the results leads to the nearest end of them.
    Add-Member -InputObject $reader ScriptMethod Seek -PassThru {
        param($Bookmark, [long]$Offset)
        $mark = ([xml]$Bookmark.BookmarkText).BookmarkList.Bookmark
        if ($mark.Channel -cne $this._Query.Log -or -not $this._Found) { throw 'Element not found.' }
        $before = $this._Found.Where{ $_._Number -lt [long]$mark.RecordId }.Count
        $this._At = [Math]::Min($before + $Offset, $this._Found.Count - 1)
    }
}

function New-Object {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$TypeName, [Parameter(Position = 1)][object[]]$ArgumentList)
    switch ($TypeName) {
        'Diagnostics.Eventing.Reader.EventLogQuery' { [pscustomobject]@{ Log = $ArgumentList[0]; XPath = $ArgumentList[2]; ReverseDirection = $false } }
        'Diagnostics.Eventing.Reader.EventLogReader' { New-EventReader $ArgumentList[0] }
        default { , (Microsoft.PowerShell.Utility\New-Object @PSBoundParameters) }
    }
}

# As the real one, it writes an error before each event whose message it cannot render.
function Get-WinEvent {
    [CmdletBinding()] param([string[]]$LogName, [long]$MaxEvents, [string]$FilterXPath = '*', [switch]$Oldest)
    $found = @(Find-Event $LogName[0] $FilterXPath (-not $Oldest))
    if (-not $found) { return Write-NotFound $PSCmdlet 'No events were found that match the specified selection criteria.' }
    if ($MaxEvents -and $found.Count -gt $MaxEvents) { $found = $found[0..($MaxEvents - 1)] }
    foreach ($record in $found) {
        $message = 'Cannot retrieve event message text.'
        if (-not $record._Entry.broken) { $message = $record.FormatDescription() }
        else { $PSCmdlet.WriteError([Management.Automation.ErrorRecord]::new('The description string could not be found', 'Unrendered', 'NotSpecified', $null)) }
        Add-Member -InputObject $record NoteProperty Message $message -PassThru
    }
}
