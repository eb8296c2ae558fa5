# Tells symbolic links and junctions from other reparse points, such as deduplicated and OneDrive files.

# From the folder's listing. PowerShell's LinkType opens the item, and is empty for a junction that denies this.
function Get-ReparseTag([string]$Path) {
    $symbolicLink = 0xA000000C
    if (-not $OnWindows) { return $symbolicLink }
    if (-not ('NodePilot.Listing' -as [type])) {
        Add-Type -Namespace NodePilot -Name Listing -MemberDefinition '
            [DllImport("kernel32", CharSet = CharSet.Unicode)] public static extern IntPtr FindFirstFileW(string path, [Out] byte[] data);
            [DllImport("kernel32")] public static extern bool FindClose(IntPtr search);'
    }
    # A WIN32_FIND_DATAW, whose dwReserved0 is the tag.
    $data, $placeOfTag = [byte[]]::new(592), 36
    $longPath = if ($Path.StartsWith('\\')) { '\\?\UNC' + $Path.Substring(1) } else { '\\?\' + $Path }
    $search = [NodePilot.Listing]::FindFirstFileW($longPath, $data)
    if ($search.ToInt64() -eq -1) { throw "'$Path' may be a link, and the account may not list its folder to find out." }
    $null = [NodePilot.Listing]::FindClose($search)
    [BitConverter]::ToInt32($data, $placeOfTag)
}

# For a reparse point. The root of a drive or share leads where its admin chose.
function Test-Link([string]$Path) {
    $namesAnotherItem = 0x20000000
    [IO.Path]::GetDirectoryName($Path) -and ((Get-ReparseTag $Path) -band $namesAnotherItem)
}
