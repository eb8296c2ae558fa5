# The operations of textFileEdit. Each changes a list of lines, and returns how many changes it made.

# A line break at the end closes the last line; it does not open another.
function Split-Line([string]$Text) {
    $lines = [Collections.Generic.List[string]]::new($Text.Replace("`r`n", "`n").Split([char]10))
    if ($lines[$lines.Count - 1].Length -eq 0) { $lines.RemoveAt($lines.Count - 1) }
    , $lines
}

function Add-Line($Lines, [int]$Index, [string]$Content) {
    $added = Split-Line $Content
    if (-not $added.Count) { $added.Add('') }
    $Lines.InsertRange($Index, $added)
    $added.Count
}

function Test-Present($Lines, $Edit) {
    $wanted = $Edit.Content.Split([char]10)[0].TrimEnd([char]13)
    if ($Edit.WholeLine) { $wanted = $wanted.Trim() }
    $ignoringCase = [StringComparison]::OrdinalIgnoreCase
    $wholeLine = $Edit.WholeLine
    foreach ($line in $Lines) {
        if ($wholeLine) { if ($line.Trim().Equals($wanted, $ignoringCase)) { return $true } }
        elseif ($line.IndexOf($wanted, $ignoringCase) -ge 0) { return $true }
    }
    $false
}

function Assert-Line($Lines, [int]$Number) {
    if ($Number -gt $Lines.Count) { throw "Line $Number is out of range: the file has $($Lines.Count) line(s)." }
}

# Returns Regex and Deadline. A regex's own limit starts afresh for each line and match, so both are needed.
function New-Search($Edit) {
    $options = if ($Edit.IgnoreCase) { 'IgnoreCase, CultureInvariant' } else { 'None' }
    if (-not $Edit.UseRegex) {
        $pattern = [regex]::Escape($Edit.Pattern.Replace("`r`n", "`n"))
        return @{ Regex = [regex]::new($pattern, $options); Deadline = [datetime]::MaxValue }
    }
    $limit = [timespan]::FromMilliseconds([double]$Edit.RegexSeconds * 1000)
    try { @{ Regex = [regex]::new($Edit.Pattern, $options, $limit); Deadline = [datetime]::UtcNow + $limit } }
    catch [ArgumentException] { throw "matchPattern is not a valid regular expression: $(Get-Reason $_)" }
}

function Remove-MatchingLine($Lines, $Edit) {
    $search = New-Search $Edit
    $kept = [Collections.Generic.List[string]]::new()
    foreach ($line in $Lines) {
        if (-not $search.Regex.IsMatch($line)) { $kept.Add($line) }
        if ([datetime]::UtcNow -gt $search.Deadline) { throw [Text.RegularExpressions.RegexMatchTimeoutException]::new() }
    }
    $Lines.Count - $kept.Count
    $Lines.Clear()
    $Lines.AddRange($kept)
}

# A regex sees the line breaks that the file has. For plain text, either kind matches the other.
function Update-Text($Lines, [string]$Text, $Edit) {
    $search = New-Search $Edit
    $replacement = $Edit.Replacement
    if (-not $Edit.UseRegex) {
        $Text = $Text.Replace("`r`n", "`n")
        $replacement = $replacement.Replace('$', '$$')
    }
    $count = 0
    for ($match = $search.Regex.Match($Text); $match.Success; $match = $match.NextMatch()) {
        $count++
        if ($Edit.FirstOnly) { break }
        if ([datetime]::UtcNow -gt $search.Deadline) { throw [Text.RegularExpressions.RegexMatchTimeoutException]::new() }
    }
    if ($count) {
        $Lines.Clear()
        $Lines.AddRange((Split-Line $search.Regex.Replace($Text, $replacement, $count)))
    }
    $count
}

function Invoke-Edit($Lines, [string]$Text, $Edit) {
    switch ($Edit.Operation) {
        'append' { if ($Edit.IfMissing -and (Test-Present $Lines $Edit)) { 0 } else { Add-Line $Lines $Lines.Count $Edit.Content } }
        'prepend' { Add-Line $Lines 0 $Edit.Content }
        'insert' { Add-Line $Lines ([Math]::Min($Edit.FirstLine - 1, $Lines.Count)) $Edit.Content }
        'replace' { Update-Text $Lines $Text $Edit }
        'replaceLine' {
            Assert-Line $Lines $Edit.FirstLine
            $Lines.RemoveAt($Edit.FirstLine - 1)
            Add-Line $Lines ($Edit.FirstLine - 1) $Edit.Content
        }
        'delete' {
            if (-not $Edit.FirstLine) { return Remove-MatchingLine $Lines $Edit }
            Assert-Line $Lines $Edit.FirstLine
            $count = [Math]::Min($Edit.LastLine, $Lines.Count) - $Edit.FirstLine + 1
            $Lines.RemoveRange($Edit.FirstLine - 1, $count)
            $count
        }
    }
}
