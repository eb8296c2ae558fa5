# Picks items by name and age. Windows' own wildcards also match short (8.3) names, so *.htm would take a.html.

# Only * and ? are wildcards, so brackets in a name stay as they are.
function New-NamePattern([string]$Wildcards) {
    # Atomic groups take the first fit after each star, which keeps many stars from backtracking for ever.
    $pieces = @($Wildcards -split '\*' | ForEach-Object { [regex]::Escape($_).Replace('\?', '.') })
    for ($i = 1; $i -lt $pieces.Count; $i++) {
        $pieces[$i] = if ($i -lt $pieces.Count - 1) { "(?>.*?$($pieces[$i]))" } else { ".*$($pieces[$i])" }
    }
    $options = if ($OnWindows) { 'Singleline, IgnoreCase, CultureInvariant' } else { 'Singleline' }
    [regex]::new("^$(-join $pieces)\z", $options)
}

function Test-Age([string]$Path, [datetime]$Now) {
    $older, $newer = $Arguments.OlderThanDays, $Arguments.NewerThanDays
    if ($null -eq $older -and $null -eq $newer) { return $true }
    # Asked anew, since a folder's listing has a stale time for a file that is still being written.
    $days = ($Now - [IO.FileInfo]::new($Path).get_LastWriteTimeUtc()).TotalDays
    ($null -eq $older -or $days -gt [double]$older) -and ($null -eq $newer -or $days -lt [double]$newer)
}

# The sorted paths of what matches, which stops growing past $Most. It enters neither a link nor $Except.
# $For is list, which takes folders too, or the operation.
function Find-Match([string]$Folder, [string]$For, [long]$Most, [datetime]$Now, [string]$Except) {
    $pattern = New-NamePattern $Arguments.Pattern
    $found = [Collections.Generic.List[string]]::new()
    $pending = [Collections.Generic.Queue[string]]::new()
    $pending.Enqueue($Folder)
    while ($pending.Count -and $found.Count -le $Most) {
        foreach ($item in [IO.DirectoryInfo]::new($pending.Dequeue()).GetFileSystemInfos()) {
            $path, $isFolder = $item.FullName, ($item -is [IO.DirectoryInfo])
            $matched = ($For -eq 'list' -or -not $isFolder) -and $pattern.IsMatch($item.Name)
            $enters = $isFolder -and $Arguments.IncludeSubdirectories -and -not $path.Equals($Except, $PathComparison)
            if ($matched -or $enters) { Assert-Reachable $path }
            if ($matched -and (Test-Age $path $Now)) { $found.Add($path) }
            if (-not $enters) { continue }
            $kind = Get-Kind $path
            if ($kind -eq 'folder') { $pending.Enqueue($path) }
            elseif ($kind -eq 'link' -and $For -in 'copy', 'move') { Assert-Copyable @{ Path = $path; Kind = $kind } }
        }
    }
    $found.Sort([StringComparer]::OrdinalIgnoreCase)
    , $found
}
