package blob

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// minio-go looks an AWS host up by region, in a table of its own. That drops a
// port, and sends a region that is newer than the table to us-east-1. So the
// transport puts the host back that the user gave, and signs the request again.

// regionOf is the region that an endpoint names, or else the one that most stores accept.
func regionOf(endpoint url.URL) string {
	return cmp.Or(s3utils.GetRegionFromURL(endpoint), "us-east-1")
}

// awsHost is the host for a bucket's requests, or "" to leave it to minio-go: outside AWS, where it changes
// nothing; for a region other than the endpoint's, which only that region's host serves; and for a directory
// bucket, whose host depends on its zone.
func awsHost(endpoint url.URL, region, bucket string) string {
	switch {
	case !s3utils.IsAmazonEndpoint(endpoint), region != regionOf(endpoint), s3utils.IsS3ExpressBucket(bucket):
		return ""
	case s3utils.IsVirtualHostSupported(endpoint, bucket):
		return bucket + "." + endpoint.Host
	}
	return endpoint.Host
}

func (s *S3) restoreHost(req *http.Request) error {
	req.Host, req.URL.Host = s.host, s.host
	return nil
}
