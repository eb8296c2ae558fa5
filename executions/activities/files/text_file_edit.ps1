param($Arguments)
trap { throw (Get-Reason $_) }

$path = Resolve-AllowedPath $Arguments.Path
$backup = if ($Arguments.BackupSuffix) { Resolve-AllowedPath ($path + $Arguments.BackupSuffix) } else { '' }
if ($backup -and (Get-Kind $backup) -ne 'missing') { Assert-Kind $backup 'file' }

$sharedLock = $null
$lock = Lock-File $path
try {
    $creates = $Arguments.CreateIfMissing -and $Arguments.Operation -in 'append', 'prepend'
    if ($Arguments.Shares.Count -and -not $Arguments.DryRun) {
        if ($creates) { $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($path)) } else { Assert-Kind $path 'file' }
        $sharedLock = Lock-SharedFile $path
    }
    $exists = -not $creates -or (Get-Kind $path) -ne 'missing'
    $old = [byte[]]::new(0)
    if ($exists) {
        Assert-Kind $path 'file'
        $old = Read-LimitedFile $path $Arguments.MaxFileSizeMB ' (maxFileSizeMB)'
    }
    $file = ConvertFrom-FileContent $old $Arguments.Encoding $path
    $text = $file.Text
    $ending = $Arguments.LineEnding
    if ($ending -eq 'preserve') { $ending = if ($text.Contains("`n") -and -not $text.Contains("`r`n")) { 'lf' } else { 'crlf' } }
    $Break = if ($ending -eq 'lf') { "`n" } else { "`r`n" }

    $lines = Split-Line $text
    $before = $lines.Count
    try { $changed = Invoke-Edit $lines $text $Arguments }
    catch [Text.RegularExpressions.RegexMatchTimeoutException] {
        throw "matchPattern ran for more than the limit of $($Arguments.RegexSeconds) seconds, so nothing was written."
    }

    $writes = $false
    if ($changed) {
        $closed = $Arguments.Operation -eq 'append' -or -not $text.Length -or $text.EndsWith("`n", [StringComparison]::Ordinal)
        $edited = Join-Line $lines $closed
        if ($Arguments.LineEnding -ne 'preserve') { $edited = Convert-LineBreak $edited $Break }
        $new = ConvertTo-FileContent $edited $file.Encoding $file.Mark
        $writes = -not ($Arguments.DryRun -or (Test-SameContent $new $old))
    }
    if ($writes) { Write-FileContent $path $new $exists $backup }
}
finally {
    if ($sharedLock) { $sharedLock.Dispose() }
    $lock.ReleaseMutex()
    $lock.Dispose()
}
@{
    Before     = $before
    After      = $lines.Count
    Changed    = $changed
    Encoding   = $file.Encoding
    LineEnding = $ending
    BackedUp   = $writes -and $exists -and $backup.Length -gt 0
}
