# The operations of textFileEdit. Each changes a list of lines, and returns how many changes it made.
# A line that ends with CRLF keeps its CR in the list. $Break is the line break for new lines.

# A line break at the end closes the last line; it does not open another. A last line without one is given it.
function Split-Line([string]$Text) {
    if ($Text.Length -and $Text[-1] -ne [char]10) { $Text += $Break }
    $lines = [Collections.Generic.List[string]]::new($Text.Split([char]10))
    $lines.RemoveAt($lines.Count - 1)
    , $lines
}

function Convert-LineBreak([string]$Text, [string]$To) {
    $Text.Replace("`r`n", "`n").Replace("`n", $To)
}

# Without $IsClosed the last line has no line break, unless it is empty and would be lost.
function Join-Line($Lines, [bool]$IsClosed) {
    if (-not $Lines.Count) { return '' }
    $text = [string]::Join("`n", $Lines.ToArray())
    $last = $Lines[$Lines.Count - 1]
    $lengthOfCr = [int]$last.EndsWith("`r", [StringComparison]::Ordinal)
    if ($IsClosed -or $last.Length -eq $lengthOfCr) { $text + "`n" } else { $text.Substring(0, $text.Length - $lengthOfCr) }
}

function Add-Line($Lines, [int]$Index, [string]$Content) {
    $added = Split-Line $(if ($Content.Length) { Convert-LineBreak $Content $Break } else { $Break })
    $Lines.InsertRange($Index, $added)
    $added.Count
}

function Test-Present($Lines, $Edit) {
    $wanted = $Edit.Content.Split([char]10)[0].TrimEnd([char]13)
    if ($Edit.AppendIfMissingExact) { $wanted = $wanted.Trim() }
    $ignoringCase = [StringComparison]::OrdinalIgnoreCase
    $wholeLine = $Edit.AppendIfMissingExact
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
        $pattern = [regex]::Escape($Edit.MatchPattern.Replace("`r`n", "`n"))
        return @{ Regex = [regex]::new($pattern, $options); Deadline = [datetime]::MaxValue }
    }
    $limit = [timespan]::FromMilliseconds([double]$Edit.RegexSeconds * 1000)
    try { @{ Regex = [regex]::new($Edit.MatchPattern, $options, $limit); Deadline = [datetime]::UtcNow + $limit } }
    catch [ArgumentException] { throw "matchPattern is not a valid regular expression: $(Get-Reason $_)" }
}

function Remove-MatchingLine($Lines, $Edit) {
    $search = New-Search $Edit
    $kept = [Collections.Generic.List[string]]::new()
    foreach ($line in $Lines) {
        if (-not $search.Regex.IsMatch($line.TrimEnd([char]13))) { $kept.Add($line) }
        if ([datetime]::UtcNow -gt $search.Deadline) { throw [Text.RegularExpressions.RegexMatchTimeoutException]::new() }
    }
    $Lines.Count - $kept.Count
    $Lines.Clear()
    $Lines.AddRange($kept)
}

# For a file with both kinds of line break: matches are found in $Searched, and replaced in $Text.
function Update-MixedText([string]$Text, [string]$Searched, $Regex, [string]$Replacement, [int]$Count) {
    $shortened = [Collections.Generic.List[int]]::new()
    if ($Searched.Length -ne $Text.Length) {
        foreach ($found in [regex]::Matches($Text, '\r\n')) { $shortened.Add($found.Index - $shortened.Count) }
    }
    $edited = [Text.StringBuilder]::new()
    $done = $passed = 0
    for ($match = $Regex.Match($Searched); $Count--; $match = $match.NextMatch()) {
        $start, $end = foreach ($place in $match.Index, ($match.Index + $match.Length)) {
            while ($passed -lt $shortened.Count -and $shortened[$passed] -lt $place) { $passed++ }
            $place + $passed
        }
        $null = $edited.Append($Text, $done, $start - $done).Append((Convert-LineBreak ($match.Result($Replacement)) $Break))
        $done = $end
    }
    $edited.Append($Text, $done, $Text.Length - $done).ToString()
}

# A class such as [^\r\n] only means "within the line", and needs no CR.
function Test-NamesCr([string]$Pattern) {
    ($Pattern -creplace '(?<!\\)\[\^[^\]]*\\[ns][^\]]*\]') -cmatch '\r|(?<!\\)(\\\\)*\\(r|x0[dD]|u000[dD])'
}

# .NET's $ and \Z stop before LF only. This makes them stop before CRLF too, in whichever mode they stand.
function Expand-LineEnd([string]$Pattern) {
    [regex]::Replace($Pattern, '(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?#[^)]*\)|\$', {
        param($Token)
        if ($Token.Value -cin '$', '\Z') { '(?:(?=\r\n)(?=\r{0})|{0})' -f $Token.Value } else { $Token.Value }
    })
}

# Every line break is LF to the search, so that `.*` takes no CR. A regex that names CR sees the real ones.
function Update-Text($Lines, [string]$Text, $Edit) {
    $search = New-Search $Edit
    $replacement = if ($Edit.UseRegex) { $Edit.Replace } else { $Edit.Replace.Replace('$', '$$') }
    $namesCr = $Edit.UseRegex -and (Test-NamesCr $Edit.MatchPattern)
    if ($namesCr) { $search.Regex = [regex]::new((Expand-LineEnd $Edit.MatchPattern), $search.Regex.Options, $search.Regex.MatchTimeout) }
    $searched = if ($namesCr) { $Text } else { $Text.Replace("`r`n", "`n") }
    $count = 0
    for ($match = $search.Regex.Match($searched); $match.Success; $match = $match.NextMatch()) {
        $count++
        if ($Edit.Occurrences -eq 'first') { break }
        if ([datetime]::UtcNow -gt $search.Deadline) { throw [Text.RegularExpressions.RegexMatchTimeoutException]::new() }
    }
    if ($count) {
        $edited = if ((Convert-LineBreak $Text $Break).Equals($Text)) {
            Convert-LineBreak ($search.Regex.Replace($searched, $replacement, $count)) $Break
        }
        else { Update-MixedText $Text $searched $search.Regex $replacement $count }
        $Lines.Clear()
        $Lines.AddRange((Split-Line $edited))
    }
    $count
}

function Invoke-Edit($Lines, [string]$Text, $Edit) {
    switch ($Edit.Operation) {
        'append' { if ($Edit.AppendIfMissing -and (Test-Present $Lines $Edit)) { 0 } else { Add-Line $Lines $Lines.Count $Edit.Content } }
        'prepend' { Add-Line $Lines 0 $Edit.Content }
        'insert' { Add-Line $Lines ([Math]::Min($Edit.FirstLine - 1, $Lines.Count)) $Edit.Content }
        'replace' { Update-Text $Lines $Text $Edit }
        'replaceLine' {
            Assert-Line $Lines $Edit.FirstLine
            $Break = if ($Lines[$Edit.FirstLine - 1].EndsWith("`r", [StringComparison]::Ordinal)) { "`r`n" } else { "`n" }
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
