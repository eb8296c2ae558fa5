param($Arguments)

# Older .NET Frameworks leave TLS 1.2 out. Zero means that the system chooses. Written as a method call,
# since an assignment to a static would cost the server its warm host, and this only adds a protocol.
$protocols = [int][Net.ServicePointManager]::SecurityProtocol
if ($protocols) { [Net.ServicePointManager]::set_SecurityProtocol($protocols -bor [int][Net.SecurityProtocolType]::Tls12) }

# Not Invoke-WebRequest, which would download the whole body.
$request = [Net.WebRequest]::CreateHttp([string]$Arguments.Url)
$request.AllowAutoRedirect = $false
$request.KeepAlive = $false
$request.Proxy = $null
$request.Timeout = $Arguments.Milliseconds
try {
    try { $response = $request.GetResponse() }
    catch [Net.WebException] {
        $response = $_.Exception.Response
        if ($null -eq $response) { return @{ IsMet = $false; Detail = [string]$_.Exception.Message } }
    }
    $status = [int]$response.StatusCode
    $response.Close()
    @{ IsMet = $status -ge 200 -and $status -lt 300; Detail = "The answer was HTTP $status." }
}
finally { $request.Abort() }
