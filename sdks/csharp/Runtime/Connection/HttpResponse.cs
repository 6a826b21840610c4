#nullable enable

using System;
using System.IO;
using System.Text;
using System.Threading.Tasks;

namespace Viewcast
{
    /// <summary>The status and headers of an HTTP/1.1 response, after which the stream carries something else.</summary>
    internal sealed class HttpResponse
    {
        private const int MaxBytes = 16 << 10;

        private readonly string[] lines;

        private HttpResponse(string head)
        {
            lines = head.Split('\n');
            string[] words = lines[0].Split(' ');
            if (words.Length < 2 || !words[0].StartsWith("HTTP/1.", StringComparison.Ordinal)
                || !int.TryParse(words[1], out int status))
            {
                throw new IOException("the answer is not HTTP");
            }
            Status = status;
        }

        public int Status { get; }

        /// <summary>Sends a request's lines and the empty line after them, and reads the response's headers.</summary>
        public static async Task<HttpResponse> RequestAsync(Stream stream, string request)
        {
            byte[] bytes = Encoding.ASCII.GetBytes(request + "\r\n");
            await stream.WriteAsync(bytes, 0, bytes.Length).ConfigureAwait(false);
            var head = new StringBuilder();
            // Reading byte by byte leaves what follows the headers in the stream.
            for (int count = 0; count < MaxBytes; count++)
            {
                if (await stream.ReadAsync(bytes, 0, 1).ConfigureAwait(false) == 0)
                {
                    throw new IOException("the connection closed before the end of the HTTP response");
                }
                if (bytes[0] == '\n' && head.Length > 0 && head[head.Length - 1] == '\n')
                {
                    return new HttpResponse(head.ToString());
                }
                if (bytes[0] != '\r')
                {
                    head.Append((char)bytes[0]);
                }
            }
            throw new IOException($"the HTTP response has over {MaxBytes >> 10} KiB of headers");
        }

        public string? Header(string name) => Array
            .Find(lines, line => line.StartsWith(name + ":", StringComparison.OrdinalIgnoreCase))
            ?.Substring(name.Length + 1).Trim();
    }
}
