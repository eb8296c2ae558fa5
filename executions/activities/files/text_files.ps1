# Reads and writes text files without losing a character, a permission or another step's edit.

# Each of these throws where the usual ones would put in a question mark.
function Get-StrictEncoding([string]$Name) {
    switch ($Name) {
        'utf8' { [Text.UTF8Encoding]::new($false, $true) }
        'utf8-bom' { [Text.UTF8Encoding]::new($true, $true) }
        'utf16le' { [Text.UnicodeEncoding]::new($false, $true, $true) }
        'utf16be' { [Text.UnicodeEncoding]::new($true, $true, $true) }
        'ansi' { Get-StrictCodePage (Get-CodePage 'ACP') }
        'ascii' { Get-StrictCodePage 20127 }
    }
}

function Test-SameContent([byte[]]$One, [byte[]]$Other) {
    $One.Length -eq $Other.Length -and [Convert]::ToBase64String($One).Equals([Convert]::ToBase64String($Other))
}

# Returns Text, and the Encoding and Mark (of byte order) to write it with. A mark decides how it is read.
function ConvertFrom-FileContent([byte[]]$Bytes, [string]$Wanted, [string]$Path) {
    $start = if ($Bytes.Length) { [BitConverter]::ToString($Bytes, 0, [Math]::Min(3, $Bytes.Length)) } else { '' }
    $marked = switch -Wildcard ($start) { 'EF-BB-BF' { 'utf8-bom' } 'FF-FE*' { 'utf16le' } 'FE-FF*' { 'utf16be' } }
    $reading = if ($marked) { $marked } elseif ($Wanted -eq 'auto') { 'utf8' } else { $Wanted }
    $encoding = Get-StrictEncoding $reading
    $skip = if ($marked) { $encoding.GetPreamble().Length } else { 0 }
    $invalid = "'$Path' is not valid $reading text, so it was left as it is."
    try { $text = $encoding.GetString($Bytes, $skip, $Bytes.Length - $skip) }
    catch [Text.DecoderFallbackException] {
        if ($marked -or $Wanted -ne 'auto') { throw $invalid }
        return ConvertFrom-FileContent $Bytes 'ansi' $Path
    }
    # Some East Asian code pages have two codes for one character, so writing could change other lines.
    if ($reading -eq 'ansi' -and -not (Test-SameContent ($encoding.GetBytes($text)) $Bytes)) { throw $invalid }

    # Binary files and UTF-16 can pass for UTF-8, and nearly any even number of bytes for UTF-16.
    $isBareUtf16 = -not $marked -and $Bytes.Length -and $reading -like 'utf16*'
    if ($text.IndexOf([char]0) -ge 0 -or ($isBareUtf16 -and $text -cnotmatch '[\t\n -~]')) { throw $invalid }

    $writing = if ($Wanted -eq 'auto') { $reading } else { $Wanted }
    @{ Text = $text; Encoding = $writing; Mark = -not $isBareUtf16 }
}

function ConvertTo-FileContent([string]$Text, [string]$Name, [bool]$Mark) {
    $encoding = Get-StrictEncoding $Name
    if ($Mark -and $encoding.GetPreamble().Length) { $Text = [string][char]0xFEFF + $Text }
    try { , $encoding.GetBytes($Text) }
    catch [Text.EncoderFallbackException] {
        if ($Name -eq 'ansi') { $Name = "ansi (code page $($encoding.CodePage))" }
        throw "The new text has a character that $Name cannot hold, so nothing was written."
    }
}

# Two steps that edit one file at once would each write their own version of it.
function Lock-File([string]$Path) {
    if ($OnWindows) { $Path = $Path.ToUpperInvariant() }
    # Not String.GetHashCode, which differs between processes. Two files that share a number only take turns.
    [long]$number = 0
    foreach ($character in $Path.ToCharArray()) { $number = ($number * 65599 + [int]$character) % 4294967291 }
    while ($true) {
        # On Windows another account's mutex cannot be opened. It is gone when that edit ends.
        try { $mutex = [Threading.Mutex]::new($false, "Global\NodePilot.Edit.$number") }
        catch [UnauthorizedAccessException] {
            if (-not $OnWindows) { throw }
            Start-Sleep -Milliseconds 100
            continue
        }
        try { $null = $mutex.WaitOne() }
        catch [Threading.AbandonedMutexException] {
            # It is ours now, and the step that died holding it left the file whole.
        }
        return $mutex
    }
}

# A mutex holds on one machine only, so on a share an open file beside the edited one is the lock.
function Lock-SharedFile([string]$Path) {
    $lockPath = [IO.Path]::Combine([IO.Path]::GetDirectoryName($Path), ".nodepilot-$([IO.Path]::GetFileName($Path)).lock")
    # Windows also denies access while the last holder's file is being deleted.
    for ($triesLeft = 10; ; Start-Sleep -Milliseconds 100) {
        try { return [IO.FileStream]::new($lockPath, 'OpenOrCreate', [IO.FileAccess]::ReadWrite, 'None', 1, [IO.FileOptions]::DeleteOnClose) }
        catch {
            $isHeld = $_.Exception.GetBaseException() -is [IO.IOException] -and [IO.File]::Exists($lockPath)
            if (-not $isHeld -and --$triesLeft -le 0) { throw }
        }
    }
}

# .NET has no way to pass on an owner, an ACL or a security label on Linux and macOS.
function Copy-UnixFile([string]$Path, [string]$Target) {
    $start = [Diagnostics.ProcessStartInfo]::new('cp')
    foreach ($argument in '-a', $Path, $Target) { $start.ArgumentList.Add($argument) }
    $start.RedirectStandardError = $true
    $copier = [Diagnostics.Process]::Start($start)
    $complaint = $copier.StandardError.ReadToEnd()
    $copier.WaitForExit()
    if ($copier.ExitCode) { throw "The new version of '$Path' could not be prepared: $($complaint.Trim())" }
    $old, $new = (Get-UnixStatus $Path), (Get-UnixStatus $Target)
    if ($old.UserId -ne $new.UserId -or $old.GroupId -ne $new.GroupId) {
        throw "'$Path' was left as it is, because this account cannot give the new version the same owner and group."
    }
}

# On Windows, replacing gives the new file the old one's ACL. The backup is the old file itself.
function Write-FileContent([string]$Path, [byte[]]$Bytes, [bool]$Exists, [string]$Backup) {
    # Replacing only needs rights on the folder, and must not get round a file that is read-only.
    if ($Exists) { [IO.File]::Open($Path, 'Open', 'Write', 'ReadWrite, Delete').Dispose() }
    else { $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Path)) }
    $temporary = Get-TemporaryPath $Path
    try {
        $mode = 'CreateNew'
        if ($Exists -and -not $OnWindows) {
            Copy-UnixFile $Path $temporary
            $mode = 'Truncate'
        }
        $stream = [IO.File]::Open($temporary, $mode, 'Write', 'None')
        try {
            $stream.Write($Bytes, 0, $Bytes.Length)
            $stream.Flush($true)
        }
        finally { $stream.Dispose() }
        Complete-File $temporary $Path $Backup
    }
    finally { Remove-TemporaryFile $temporary $Path $Exists }
}
