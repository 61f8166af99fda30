"""What each of S3's errors means, and whether trying again can help."""

from http import HTTPStatus

from botocore import exceptions as aws

from pipeline.errors import PassingError, PestlineError
from pipeline.sources.entries import ChangedError, DeniedError, UnavailableError

CUT = (aws.IncompleteReadError, aws.ResponseStreamingError, aws.ReadTimeoutError)

# A person must act on these, by S3's codes for them.
_CAUSES = {
    ("NoSuchBucket", "InvalidBucketName"): (
        "The bucket of {uri} does not exist ({code}): correct `uri` in params.yaml."
    ),
    ("ExpiredToken", "TokenRefreshRequired"): (
        "The AWS credentials for {uri} have expired ({code}): renew them."
    ),
    ("InvalidAccessKeyId", "InvalidToken", "InvalidClientTokenId", "InvalidTokenId"): (
        "S3 does not know the access key or token for {uri} ({code}): correct the AWS credentials."
    ),
    ("SignatureDoesNotMatch",): (
        "The secret key for {uri} does not fit its access key ({code}): "
        "correct the AWS credentials."
    ),
    ("RequestTimeTooSkewed", "RequestExpired"): (
        "This machine's clock is too far from S3's for {uri} to be read ({code}): set the clock."
    ),
    ("PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"): (
        "The bucket of {uri} is in another region ({code}): set AWS_DEFAULT_REGION to it."
    ),
    ("AllAccessDisabled", "AccountProblem"): (
        "The account or bucket of {uri} has been disabled ({code}): ask its provider."
    ),
}
_PASSING_CODES = ("RequestTimeout", "SlowDown", "Throttling", "OperationAborted")
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def status_of(error: aws.ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500))


def explain_refusal(error: aws.ClientError, uri: str, is_object: bool) -> Exception:
    """S3 answered a request for one object, or for a listing."""
    said, status = error.response.get("Error", {}), status_of(error)
    code = said.get("Code") or str(status)
    for codes, sentence in _CAUSES.items():
        if code in codes:
            return PestlineError(sentence.format(uri=uri, code=code))
    if status >= 500 or status in _PASSING_STATUSES or code in _PASSING_CODES:
        doing = "timing out" if "Timeout" in code or status == 408 else "failing"
        return PassingError(f"S3 keeps {doing} for {uri} ({code}): run again later.")
    if is_object and status == HTTPStatus.NOT_FOUND:
        return ChangedError()
    if code == "InvalidObjectState":
        return UnavailableError("it is in cold storage, such as Glacier: restore it there")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        if is_object:
            return DeniedError(f"access was denied ({code}): allow s3:GetObject on it")
        return PestlineError(
            f"Access to {uri} was denied ({code}): check the AWS credentials, "
            "which need s3:ListBucket and s3:GetObject."
        )
    answer = f"{code}: {said['Message']}" if said.get("Message") else code
    if is_object:  # As for a key of its own encryption.
        return DeniedError(f"S3 refuses it ({answer}): upload it again, or see to that cause")
    return PestlineError(f"S3 refuses to list {uri} ({answer}): check the URI and AWS settings.")


def explain_failure(error: aws.BotoCoreError, uri: str) -> PestlineError:
    """No whole answer came."""
    cause = " ".join(str(error).split())
    if isinstance(error, aws.SSLError) and "CERTIFICATE" in cause:
        return PestlineError(
            f"The certificate of the server of {uri} is not trusted ({cause}): "
            "name its authority's in AWS_CA_BUNDLE."
        )
    if isinstance(error, (aws.ConnectionError, aws.HTTPClientError, *CUT)):
        return PassingError(
            f"S3 did not answer for {uri} ({cause}): check the network and "
            "AWS_ENDPOINT_URL, then run again."
        )
    return PestlineError(
        f"{uri} cannot be read ({cause}): check the URI and "
        "the AWS settings, such as AWS_PROFILE or AWS_ACCESS_KEY_ID."
    )
